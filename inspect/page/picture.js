// Decides what is drawn: a box for each launch, a lane in it for each phase, and the items and edges in each lane.
// Version 1 of the JSON lists launches under `kernels`, and their kernels under `stages`, as the code here does.
// An item stands for one node, or for all its twins in a folded repeat. No edge leaves its lane. A value from outside
// is drawn again as a chip, beside the op that reads it.
/* global entryOf, groupBy, isOp, largest */
/* exported Picture, countOpsByLaunch */
'use strict';

const NO_LAUNCH = -1;
const PHASES = ['forward', 'backward', 'update'];

// A split or a cat that takes no work of its own counts towards the first launch that reads through it.
function countOpsByLaunch(nodes, launchCount) {
  const counts = new Array(launchCount).fill(0);
  const firstReader = nodes.map(() => Infinity);
  for (let id = nodes.length - 1; id >= 0; --id) {
    const node = nodes[id];
    const kernels = node.kernels.length > 0 ? node.kernels : [firstReader[id]].filter(Number.isFinite);
    if (!isOp(node) || kernels.length === 0) continue;
    for (const launch of kernels) ++counts[launch];
    for (const {node: operand} of node.operands) firstReader[operand] = Math.min(firstReader[operand], kernels[0]);
  }
  return counts;
}

// The nodes that results, sizes and named values come from. The others serve only to compute error codes.
function valueNodes({nodes, symbols}) {
  const needed = new Set([...nodes.keys()].filter(id => nodes[id].role !== 'none' || nodes[id].name !== ''));
  for (const {source} of symbols.filter(symbol => symbol.source[0] === '%')) needed.add(parseInt(source.slice(1)));
  for (let id = nodes.length - 1; id >= 0; --id) {
    if (!needed.has(id)) continue;
    for (const operand of nodes[id].operands) needed.add(operand.node);
  }
  return needed;
}

class Picture {
  // `folded` is a set of the trace's repeats.
  constructor(trace, launchCount, boundaries, {folded, showsAll}) {
    this.nodes = trace.nodes;
    this.boundariesOf = groupBy(boundaries, boundary => boundary.node);
    this.parts = [...folded].flatMap(repeat => repeat.parts);
    this.firstTwin = this.nodes.map((node, id) => id);
    for (const twins of this.parts) twins.forEach(id => this.firstTwin[id] = twins[0]);

    this.makeBoxes(launchCount);
    this.findSources(trace, showsAll);
    this.findLanes();
    this.makeItems();
    this.makeEdges();
    this.boxes = [...new Set(this.boxOfLaunch.values())];
    for (const box of this.boxes) box.lanes = box.lanes.filter(lane => lane.items.size > 0);
    this.boxes = this.boxes.filter(box => box.kernels.length > 0 || box.lanes.length > 0);
  }

  // Launches that run different copies of a folded block share a box.
  makeBoxes(launchCount) {
    const leader = Array.from({length: launchCount}, (unused, launch) => launch);
    const leaderOf = launch => {
      while (leader[launch] !== launch) launch = leader[launch] = leader[leader[launch]];
      return launch;
    };
    for (const twins of this.parts) {
      const firsts = twins.flatMap(id => this.nodes[id].kernels.slice(0, 1));
      for (const launch of firsts) leader[leaderOf(launch)] = leaderOf(firsts[0]);
    }
    const groups = [...groupBy([...leader.keys()], leaderOf).values(), []];
    this.boxOfLaunch = new Map();
    let order = 0;
    for (const kernels of groups) {
      const box = {kernels};
      box.lanes = PHASES.map(phase => ({box, phase, order: order++, items: new Map(), edges: new Map()}));
      for (const launch of kernels.length > 0 ? kernels : [NO_LAUNCH]) this.boxOfLaunch.set(launch, box);
    }
  }

  // What is drawn in each node's place: itself, or whatever is behind a hidden view, or else nothing.
  findSources(trace, showsAll) {
    const needed = valueNodes(trace);
    this.source = [];
    this.nodes.forEach((node, id) => {
      const matters = showsAll || node.role !== 'none' || node.name !== '';
      const passesOn = node.kind === 'view' && !this.boundariesOf.has(id);
      if (matters || (needed.has(id) && !passesOn)) {
        this.source.push(id);
      } else {
        this.source.push(needed.has(id) ? this.source[node.operands[0].node] : null);
      }
    });
  }

  // An op is drawn in each launch that computes it. One that no launch computes goes with the ops that read through it:
  // with all of them if it is a view or a split, and otherwise with the first. With no reader, it follows its operands.
  findLanes() {
    const laneOf = (launch, node) => this.boxOfLaunch.get(launch).lanes[PHASES.indexOf(node.phase)];
    const lastLaunch = [];
    for (const {kernels, operands} of this.nodes) {
      const inherited = largest(operands, operand => lastLaunch[operand.node], NO_LAUNCH);
      lastLaunch.push(kernels.length > 0 ? kernels[kernels.length - 1] : inherited);
    }
    this.lanesOf = this.nodes.map(node => new Set(isOp(node) ? node.kernels.map(launch => laneOf(launch, node)) : []));
    for (let id = this.nodes.length - 1; id >= 0; --id) {
      const node = this.nodes[id];
      const lanes = this.lanesOf[id];
      if (lanes.size === 0 && (isOp(node) || node.role !== 'none')) lanes.add(laneOf(lastLaunch[id], node));
      for (const {node: operand} of node.operands) {
        const {kernels, kind} = this.nodes[operand];
        if (kernels.length > 0 || !isOp(this.nodes[operand])) continue;
        const theirs = this.lanesOf[operand];
        for (const lane of lanes) theirs.add(lane);
        if (kind === 'view' || kind === 'split') continue;
        this.lanesOf[operand] = new Set([[...theirs].reduce((a, b) => a.order < b.order ? a : b)]);
      }
    }
  }

  makeItems() {
    this.lanesOf.forEach((lanes, id) => {
      if (this.source[id] !== id) return;
      for (const lane of lanes) {
        const {kind} = this.nodes[id];
        const item = entryOf(lane.items, this.firstTwin[id], () => ({ids: [], kind, lane, isChip: false}));
        item.ids.push(id);
        item.isStored = item.isStored || this.boundariesOf.has(id);
      }
    });
  }

  makeEdges() {
    this.lanesOf.forEach((lanes, id) => {
      if (this.source[id] !== id) return;
      for (const lane of lanes) this.nodes[id].operands.forEach(operand => this.addEdge(operand, id, lane));
    });
  }

  // An edge's `from` is an item, in any lane. It is null for an input or a number, which has no item of its own.
  addEdge(operand, user, lane) {
    const id = this.source[operand.node];
    if (id === null) return;
    const isLeaf = !isOp(this.nodes[id]);
    if (this.nodes[id].kind === 'number' && operand.range === '') return;
    const home = isLeaf ? null : this.homeOf(id, user, lane);
    if (home === undefined) return;

    const twin = this.firstTwin[id];
    const edge = entryOf(lane.edges, `${twin} ${this.firstTwin[user]} ${home === lane}`, () => ({
      from: home && home.items.get(twin),
      to: lane.items.get(this.firstTwin[user]),
      twin,
      ids: new Set(),
      ranges: new Set(),
      isStored: false,
    }));
    edge.ids.add(id);
    if (operand.range !== '') edge.ranges.add(operand.range);
    const readers = this.nodes[user].kernels;
    const isRead = boundary => readers.includes(boundary.to) && this.boxOfLaunch.get(boundary.to) === lane.box;
    const isFromAfar = home !== null && home.box !== lane.box && home.box.kernels.length > 0;
    edge.isStored = edge.isStored || isFromAfar || (this.boundariesOf.get(id) || []).some(isRead);
  }

  // The lane that `user` gets the node from. There is none if `user` is cut up, and a later launch has that piece.
  homeOf(id, user, lane) {
    const lanes = [...this.lanesOf[id]];
    if (this.lanesOf[id].has(lane)) return lane;
    const last = lane.box.kernels[lane.box.kernels.length - 1];
    const isLater = other => this.nodes[user].kernels.length > 1 && other.box.kernels[0] > last;
    return lanes.find(other => other.box === lane.box) || lanes.find(other => !isLater(other));
  }
}
