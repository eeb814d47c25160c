// Lays out one connected part, whose items have layers and sizes. Each layer is a row of cells, with another row above
// it if edges there have labels. An edge has a cell in each row that it crosses. Cells are ordered so that few edges
// cross, and then moved towards their neighbours.
/* global largest, sum */
/* exported placeRows */
'use strict';

const MOST_POLISHED_CELLS = 10000;
const ITEM_MARGIN = 7;
const WIRE_MARGIN = 4;
const LABEL_HEIGHT = 13;
const LEAST_ROW_GAP = 13;

function makeCell(row, width, height, margin) {
  const cell = {row, width, height, margin, above: [], below: [], x: 0, y: 0, position: 0, key: 0, offset: 0};
  row.cells.push(cell);
  return cell;
}

// Gives each item its `cell`, and each edge its `cells` from the top down.
function makeRows(items, edges) {
  const endsOf = edge => edge.isCarried ? [edge.to, edge.from] : [edge.from, edge.to];
  const levels = new Set(items.map(item => 2 * item.layer));
  for (const edge of edges) {
    if (edge.label) levels.add(2 * endsOf(edge)[1].layer - 1);
  }
  const rows = [...levels].sort((a, b) => a - b).map((level, index) => ({level, index, cells: []}));
  const rowAt = new Map(rows.map(row => [row.level, row]));
  for (const item of items) item.cell = makeCell(rowAt.get(2 * item.layer), item.width, item.height, ITEM_MARGIN);

  for (const edge of edges) {
    const [top, bottom] = endsOf(edge).map(item => item.cell);
    const between = rows.slice(top.row.index + 1, bottom.row.index).map(row => makeCell(row, 0, 0, WIRE_MARGIN));
    if (edge.label) {
      edge.labelCell = Object.assign(between[between.length - 1], {width: edge.labelWidth, height: LABEL_HEIGHT});
    }
    edge.cells = [top, ...between, bottom];
    edge.cells.slice(1).forEach((cell, i) => {
      cell.above.push(edge.cells[i]);
      edge.cells[i].below.push(cell);
    });
  }
  return rows;
}

function sortRow(row, keyOf) {
  for (const cell of row.cells) cell.key = keyOf(cell);
  row.cells.sort((a, b) => a.key - b.key).forEach((cell, position) => cell.position = position);
}

// Depth first from the results, so that operands, and a cat's pieces, start out from left to right.
function orderByOperands(rows) {
  const visited = new Map();
  const stack = rows.flatMap(row => row.cells.filter(cell => cell.below.length === 0));
  while (stack.length > 0) {
    const cell = stack.pop();
    if (visited.has(cell)) continue;
    visited.set(cell, visited.size);
    for (let i = cell.above.length - 1; i >= 0; --i) stack.push(cell.above[i]);
  }
  for (const row of rows) sortRow(row, cell => visited.get(cell));
}

// Between this row and the next. A Fenwick tree counts the edges so far that end at or left of each position.
function crossingsBelow(row, next) {
  const tree = new Int32Array(next.cells.length + 1);
  let crossings = 0;
  let edges = 0;
  for (const cell of row.cells) {
    for (const end of cell.below) {
      crossings += edges;
      for (let i = end.position + 1; i > 0; i -= i & -i) crossings -= tree[i];
    }
    for (const end of cell.below) {
      for (let i = end.position + 1; i < tree.length; i += i & -i) ++tree[i];
    }
    edges += cell.below.length;
  }
  return crossings;
}

// Sorts a row by its neighbours' mean position. A cell with none on that side stays beside the cell before it.
function sortByNeighbours(row, side) {
  let key = -1;
  sortRow(row, ({[side]: neighbours}) => {
    if (neighbours.length > 0) key = sum(neighbours, other => other.position) / neighbours.length;
    return key;
  });
}

function reduceCrossings(rows, sweeps) {
  const measure = () => ({
    crossings: sum(rows.slice(1), row => crossingsBelow(rows[row.index - 1], row)),
    orders: rows.map(row => [...row.cells]),
  });
  let best = measure();
  for (let sweep = 0; sweep < sweeps && best.crossings > 0; ++sweep) {
    const goesDown = sweep % 2 === 0;
    for (const row of goesDown ? rows : [...rows].reverse()) sortByNeighbours(row, goesDown ? 'above' : 'below');
    const now = measure();
    if (now.crossings < best.crossings) best = now;
  }
  for (const row of rows) {
    row.cells = best.orders[row.index];
    row.cells.forEach((cell, position) => cell.position = position);
  }
}

// Puts each cell as near to its neighbours as the order allows: cells that would overlap move as one block.
function alignRow(row, neighboursOf) {
  const blocks = [];
  let offset = 0;
  for (const cell of row.cells) {
    cell.offset = offset + cell.margin + cell.width / 2;
    offset += 2 * cell.margin + cell.width;
    const xs = neighboursOf(cell).map(other => other.x).sort((a, b) => a - b);
    const wanted = xs.length > 0 ? (xs[(xs.length - 1) >> 1] + xs[xs.length >> 1]) / 2 : cell.x;
    const block = {count: 1, weight: xs.length + 0.01, shift: wanted - cell.offset};
    while (blocks.length > 0 && blocks[blocks.length - 1].shift > block.shift) {
      const left = blocks.pop();
      block.shift = (left.shift * left.weight + block.shift * block.weight) / (left.weight + block.weight);
      block.weight += left.weight;
      block.count += left.count;
    }
    blocks.push(block);
  }
  let next = 0;
  for (const {count, shift} of blocks) {
    for (const cell of row.cells.slice(next, next += count)) cell.x = cell.offset + shift;
  }
}

// Gives each long edge as few bends as the cells beside it allow.
function straighten(edge) {
  let run = [];
  let room = [-Infinity, Infinity];
  const settle = () => {
    const x = Math.min(Math.max(sum(run, cell => cell.x) / run.length, room[0]), room[1]);
    for (const cell of run) cell.x = x;
  };
  for (const cell of edge.cells.slice(1, -1)) {
    const distanceTo = other => (other.width + cell.width) / 2 + other.margin + cell.margin;
    const [left, right] = [cell.row.cells[cell.position - 1], cell.row.cells[cell.position + 1]];
    const [low, high] = [left ? left.x + distanceTo(left) : -Infinity, right ? right.x - distanceTo(right) : Infinity];
    if (low > room[1] || high < room[0]) {
      settle();
      [run, room] = [[], [low, high]];
    }
    run.push(cell);
    room = [Math.max(room[0], low), Math.min(room[1], high)];
  }
  settle();
}

// The rows start centred and only relax from there. Aligning to one side alone would make a long chain drift.
function placeAcross(rows, edges, sweeps) {
  for (const row of rows) alignRow(row, () => []);
  for (let sweep = 0; sweep < 2 * sweeps; ++sweep) {
    const sweptRows = sweep % 2 === 0 ? rows : [...rows].reverse();
    for (const row of sweptRows) alignRow(row, cell => cell.above.concat(cell.below));
  }
  edges.forEach(straighten);
  const cells = rows.flatMap(row => row.cells);
  const left = -largest(cells, cell => cell.width / 2 - cell.x, -Infinity);
  for (const cell of cells) cell.x -= left;
  return largest(cells, cell => cell.x + cell.width / 2);
}

// Edges that run far sideways get more room to turn in.
function placeDown(rows) {
  let y = 0;
  for (const row of rows) {
    const run = largest(row.cells, cell => largest(cell.above, other => Math.abs(other.x - cell.x)));
    if (row.index > 0) y += LEAST_ROW_GAP + Math.min(run / 14, 60);
    row.top = y;
    row.bottom = y += largest(row.cells, cell => cell.height);
    for (const cell of row.cells) cell.y = (row.top + row.bottom) / 2;
  }
  return y;
}

// Where the edge to `other` meets `cell`. A cell's edges are spread along it, in the order that they leave.
function portOf(cell, side, other) {
  const ports = `${side}Ports`;
  if (!cell[ports]) cell[ports] = new Map([...cell[side]].sort((a, b) => a.x - b.x).map((end, i) => [end, i]));
  const count = cell[side].length;
  return cell.x + (cell[ports].get(other) - (count - 1) / 2) * Math.min(12, 0.7 * cell.width / count);
}

// Upright runs from the top down, each {x, top, bottom}.
function routeOf(cells) {
  const [first, second] = cells;
  const [beforeLast, last] = cells.slice(-2);
  return [
    {x: portOf(first, 'below', second), top: first.y + first.height / 2, bottom: first.row.bottom},
    ...cells.slice(1, -1).map(({x, row}) => ({x, top: row.top, bottom: row.bottom})),
    {x: portOf(last, 'above', beforeLast), top: last.row.top, bottom: last.y - last.height / 2},
  ];
}

// Sets the part's size, each item's corner and each edge's route, from the part's own corner.
function placeRows(part) {
  const edges = part.edges.filter(edge => edge.from !== edge.to);
  const rows = makeRows(part.items, edges);
  orderByOperands(rows);
  const sweeps = sum(rows, row => row.cells.length) <= MOST_POLISHED_CELLS ? 8 : 1;
  reduceCrossings(rows, sweeps);
  part.width = placeAcross(rows, edges, sweeps);
  part.height = placeDown(rows);
  for (const item of part.items) {
    item.x = item.cell.x - item.width / 2;
    item.y = item.cell.y - item.height / 2;
  }
  for (const edge of edges) edge.route = routeOf(edge.cells);
}
