// Cuts a lane into its connected parts, and gives each item a layer so that edges run down.
/* global entryOf, groupBy, largest */
/* exported connectedParts, assignLayers */
'use strict';

// In layers. An edge that would be longer is replaced by a chip, which keeps the layout's cost linear.
const LONGEST_EDGE = 12;
const LONGEST_CARRIED_EDGE = 30;
const CHIP_REACH = 3;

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
  // The pieces of one tensor belong together.
  const splits = edges.filter(edge => !isInside(edge) && edge.ranges.size > 0);
  for (const pieces of groupBy(splits, edge => edge.twin).values()) pieces.forEach(edge => join(edge.to, pieces[0].to));

  const edgesOf = groupBy(edges, edge => leaderOf(edge.to));
  return [...groupBy(items, leaderOf)].map(([first, members]) => ({items: members, edges: edgesOf.get(first) || []}));
}

// Folding makes cycles. Each is cut where its first copy was entered, and that edge is marked as carried.
function sortItems(items, edges) {
  const outgoing = groupBy(edges, edge => edge.from);
  const waiting = new Map(items.map(item => [item, 0]));
  for (const edge of edges) waiting.set(edge.to, waiting.get(edge.to) + (edge.from === edge.to ? 0 : 1));

  const sorted = new Set();
  const ready = items.filter(item => waiting.get(item) === 0);
  let earliest = 0;
  while (sorted.size < items.length) {
    while (sorted.has(items[earliest])) ++earliest;
    const item = ready.length > 0 ? ready.pop() : items[earliest];
    sorted.add(item);
    for (const edge of outgoing.get(item) || []) {
      edge.isCarried = sorted.has(edge.to);
      if (!edge.isCarried && waiting.set(edge.to, waiting.get(edge.to) - 1).get(edge.to) === 0) ready.push(edge.to);
    }
  }
  return [...sorted];
}

// As high as its operands allow, and then down beside its users if that shortens more edges than it stretches.
function rankItems(sorted, edges) {
  const incoming = groupBy(edges, edge => edge.to);
  const outgoing = groupBy(edges, edge => edge.from);
  for (const item of sorted) item.layer = largest(incoming.get(item) || [], edge => edge.from.layer + 1);
  for (const item of sorted.reverse()) {
    const uses = outgoing.get(item) || [];
    if (uses.length === 0 || uses.length < (incoming.get(item) || []).length) continue;
    item.layer = uses.reduce((least, edge) => Math.min(least, edge.to.layer), Infinity) - 1;
  }
}

function needsChip(edge) {
  if (!isInside(edge)) return true;
  return Math.abs(edge.to.layer - edge.from.layer) > (edge.isCarried ? LONGEST_CARRIED_EDGE : LONGEST_EDGE);
}

// A chip's `origin` is the item that it repeats, if there is one. Users that are near each other share a chip.
function addChips(part) {
  const chipsOf = new Map();
  for (const edge of part.edges.filter(needsChip).sort((a, b) => a.to.layer - b.to.layer)) {
    const chips = entryOf(chipsOf, edge.twin, () => []);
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
  addChips(part);
}
