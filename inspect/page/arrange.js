// Lays out a whole picture: parts in their lanes, lanes side by side in their boxes, and boxes in launch order, down
// and then across, like a newspaper's columns.
/* global assignLayers, connectedParts, largest, placeRows, sum */
/* exported arrange */
'use strict';

const PART_GAP = 22;
const LANE_PADDING = 14;
const PHASE_HEIGHT = 18;
const BOX_GAP = 32;
const LEAST_BOX_WIDTH = 300;

// Sets each block's corner, and returns the size of them all.
function flowIntoColumns(blocks, gap, height) {
  const whole = {width: 0, height: 0};
  let [x, y] = [0, 0];
  for (const block of blocks) {
    if (y > 0 && y + block.height > height) [x, y] = [whole.width + gap, 0];
    Object.assign(block, {x, y});
    whole.width = Math.max(whole.width, x + block.width);
    whole.height = Math.max(whole.height, y + block.height);
    y += block.height + gap;
  }
  return whole;
}

// Tries a range of heights for the columns, and keeps the one that shows the blocks largest in a window of this aspect.
function pack(blocks, gap, aspect, leastHeight = 0) {
  const tallest = largest(blocks, block => block.height, leastHeight);
  let best = {height: tallest, extent: Infinity};
  for (let height = tallest; height > 0 && height < best.extent; height *= 1.1) {
    const whole = flowIntoColumns(blocks, gap, height);
    const extent = Math.max(whole.width / aspect, whole.height);
    if (extent < best.extent) best = {height, extent};
  }
  return flowIntoColumns(blocks, gap, best.height);
}

function arrangeParts(lane, labels) {
  lane.parts = connectedParts(lane);
  for (const part of lane.parts) {
    assignLayers(part);
    part.items.forEach(item => labels.labelItem(item));
    part.edges.forEach(edge => labels.labelEdge(edge));
    placeRows(part);
  }
}

function arrangeBox(box, labels) {
  for (const lane of box.lanes) arrangeParts(lane, labels);
  const tallest = largest(box.lanes.flatMap(lane => lane.parts), part => part.height);
  box.namesPhases = box.lanes.some(lane => lane.phase !== 'forward');
  const top = LANE_PADDING + (box.namesPhases ? PHASE_HEIGHT : 0);
  for (const lane of box.lanes) {
    lane.contents = pack(lane.parts, PART_GAP, 1, tallest);
    lane.width = lane.contents.width + 2 * LANE_PADDING;
  }
  const lanesWidth = sum(box.lanes, lane => lane.width);
  const lanesHeight = largest(box.lanes, lane => top + lane.contents.height + LANE_PADDING);
  box.width = Math.max(lanesWidth, LEAST_BOX_WIDTH);
  labels.labelBox(box);
  box.height = box.headHeight + lanesHeight;

  let x = 0;
  for (const lane of box.lanes) {
    Object.assign(lane, {x, y: box.headHeight, width: lane.width * box.width / lanesWidth, height: lanesHeight});
    x += lane.width;
    for (const part of lane.parts) {
      part.x += lane.x + (lane.width - lane.contents.width) / 2;
      part.y += lane.y + top;
    }
  }
}

function boundsOfRoute(route) {
  const x = -largest(route, run => -run.x, -Infinity);
  const y = route[0].top;
  return {x, y, width: largest(route, run => run.x - x), height: route[route.length - 1].bottom - y};
}

function movePart(part, x, y) {
  const move = point => Object.assign(point, {x: point.x + x, y: point.y + y});
  part.items.forEach(move);
  for (const edge of part.edges.filter(each => each.route)) {
    edge.route = edge.route.map(run => ({x: run.x + x, top: run.top + y, bottom: run.bottom + y}));
    edge.bounds = boundsOfRoute(edge.route);
    if (edge.label) move(edge.labelCell);
  }
}

// Returns the boxes, items and edges, each with its place on the whole drawing.
function arrange(picture, labels, aspect) {
  const {boxes} = picture;
  for (const box of boxes) arrangeBox(box, labels);
  const size = pack(boxes, BOX_GAP, aspect);
  const parts = boxes.flatMap(box => box.lanes).flatMap(lane => {
    for (const part of lane.parts) movePart(part, lane.box.x + part.x, lane.box.y + part.y);
    return lane.parts;
  });
  return {
    bounds: {x: 0, y: 0, ...size},
    boxes,
    items: parts.flatMap(part => part.items),
    edges: parts.flatMap(part => part.edges).filter(edge => edge.route),
  };
}
