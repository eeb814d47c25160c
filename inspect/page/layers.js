// Cuts a lane into its connected parts, and gives each item a layer so that edges run down.
/* global entryOf, groupBy, largest */
/* exported connectedParts, assignLayers */
'use strict';

// In layers. An edge that would be longer is replaced by a chip, which keeps the layout's cost linear.
const LONGEST_EDGE = 12;
const LONGEST_CARRIED_EDGE = 30;
const CHIP_REACH = 3;
const MOST_SIBLINGS = 8;

const isInside = edge => edge.from !== null && edge.from.lane === edge.to.lane;

function connectedParts(lane) {
  const items = [...lane.items.values()];
  const edges = [...lane.edges.values()];
  const leader = new Map(items.map(item => [item, item]));
  const leaderOf = item => {
    while (leader.get(item) !== item) item = leader.set(item, leader.get(leader.get(item))).get(item);
    return item;
  };
  const join = (a, b) => leader.set(leaderOf(a), leaderOf(b));
  for (const edge of edges.filter(isInside)) join(edge.from, edge.to);
  const cuts = edges.filter(edge => edge.to.kind === 'split');
  for (const pieces of groupBy(cuts, edge => edge.twin).values()) {
    for (const {to} of pieces) {
      join(to, pieces[0].to);
      to.hasSiblings = pieces.length > 1 && pieces.length <= MOST_SIBLINGS;
    }
  }

  const edgesOf = groupBy(edges, edge => leaderOf(edge.to));
  return [...groupBy(items, leaderOf)].map(([first, members]) => ({items: members, edges: edgesOf.get(first) || []}));
}

// Where to enter a cycle: at the item whose first copy comes first. But if it waits for an op that the first copy
// lacks, such as the sum of a gradient and the one carried in, the block begins with that op.
function entranceOf(earliest, incoming, sorted) {
  const awaited = incoming.get(earliest).map(edge => edge.from).filter(item => !sorted.has(item));
  return awaited.find(item => item.ids.length < earliest.ids.length) || earliest;
}

// Folding makes cycles. The edges that close them are marked as carried.
function sortItems(items, edges) {
  const incoming = groupBy(edges, edge => edge.to);
  const outgoing = groupBy(edges, edge => edge.from);
  const waiting = new Map(items.map(item => [item, 0]));
  for (const edge of edges) waiting.set(edge.to, waiting.get(edge.to) + (edge.from === edge.to ? 0 : 1));

  const sorted = new Set();
  const ready = items.filter(item => waiting.get(item) === 0);
  let earliest = 0;
  while (sorted.size < items.length) {
    while (sorted.has(items[earliest])) ++earliest;
    const item = ready.length > 0 ? ready.pop() : entranceOf(items[earliest], incoming, sorted);
    sorted.add(item);
    for (const edge of outgoing.get(item) || []) {
      edge.isCarried = sorted.has(edge.to);
      if (!edge.isCarried && waiting.set(edge.to, waiting.get(edge.to) - 1).get(edge.to) === 0) ready.push(edge.to);
    }
  }
  return [...sorted];
}

// As high as its operands allow, and then down beside its users if that shortens more edges than it stretches.
// The pieces of a split stay in one row.
function rankItems(sorted, edges) {
  const incoming = groupBy(edges, edge => edge.to);
  const outgoing = groupBy(edges, edge => edge.from);
  for (const item of sorted) item.layer = largest(incoming.get(item) || [], edge => edge.from.layer + 1);
  for (const item of sorted.reverse()) {
    const uses = outgoing.get(item) || [];
    if (item.hasSiblings || uses.length === 0 || uses.length < (incoming.get(item) || []).length) continue;
    item.layer = uses.reduce((least, edge) => Math.min(least, edge.to.layer), Infinity) - 1;
  }
}

function needsChip(edge) {
  if (!isInside(edge)) return true;
  const length = Math.abs(edge.to.layer - edge.from.layer);
  return length > (edge.isCarried ? LONGEST_CARRIED_EDGE : LONGEST_EDGE) || (length === 0 && edge.from !== edge.to);
}

// A chip's `origin` is the item that it repeats, if there is one. Users that are near each other share a chip.
function addChips(part) {
  const chipsOf = new Map();
  for (const edge of part.edges.filter(needsChip).sort((a, b) => a.to.layer - b.to.layer)) {
    const chips = entryOf(chipsOf, edge.ids.size === 1 ? [...edge.ids][0] : `like ${edge.twin}`, () => []);
    let chip = chips[chips.length - 1];
    if (!chip || edge.to.layer - chip.layer > CHIP_REACH) {
      chip = {ids: new Set(), lane: edge.to.lane, isChip: true, origin: edge.from, layer: edge.to.layer - 1};
      chips.push(chip);
    }
    edge.ids.forEach(id => chip.ids.add(id));
    chip.isStored = chip.isStored || edge.isStored;
    edge.from = chip;
    edge.isCarried = false;
  }
  for (const chip of [...chipsOf.values()].flat()) {
    chip.ids = [...chip.ids].sort((a, b) => a - b);
    part.items.push(chip);
  }
}

function assignLayers(part) {
  const inner = part.edges.filter(isInside);
  rankItems(sortItems(part.items, inner), inner.filter(edge => !edge.isCarried));
  for (const edge of inner) edge.isCarried = edge.to.layer <= edge.from.layer;
  addChips(part);
}
