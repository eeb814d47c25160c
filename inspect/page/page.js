// The page's state, and what each control does to it.
/* global Drawing, Labels, Picture, SHEETS, arrange, entryOf, html, isOp, launchPanel, nodePanel, overviewPanel */
/* global countOpsByLaunch, searchPanel, typeText */
'use strict';

const MOST_UNFOLDED_OPS = 60;
const ZOOM_STEP = 1.4;
const PAN_STEP = 80;

const byId = id => document.getElementById(id);

// Each word of the query must be in the node's description, but "%12" and "launch:3" must match exactly.
function matchesOf(trace, query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return null;
  return new Set([...trace.nodes.keys()].filter(id => {
    const node = trace.nodes[id];
    const text = [node.op, node.name, typeText(node), node.attributes, node.source, node.phase].join(' ').toLowerCase();
    const tags = [`%${id}`, ...node.kernels.map(launch => `launch:${launch}`)];
    return words.every(word => tags.includes(word) || text.includes(word));
  }));
}

class Page {
  constructor(report) {
    this.report = report;
    this.opsOfLaunch = countOpsByLaunch(report.recorded.nodes, report.kernels.length);
    this.traceName = null;  // The trace that was drawn last: 'recorded' or 'simplified'.
    this.views = new Map();
    this.selection = {};
    this.matches = null;
    this.drawing = new Drawing(byId('graph'), thing => this.pick(thing), thing => this.open(thing));

    if (report.title) document.title = byId('title').textContent = report.title;
    this.listen();
    this.showTab('recorded');
  }

  trace() {
    return this.report[this.traceName];
  }

  // How the current trace is drawn.
  view() {
    return entryOf(this.views, this.traceName, () => {
      const {nodes, repeats} = this.trace();
      return {folded: new Set(nodes.filter(isOp).length > MOST_UNFOLDED_OPS ? repeats : []), showsAll: false};
    });
  }

  listen() {
    const {camera} = this.drawing;
    const fit = () => camera.fit(this.view().layout.bounds);
    const keys = new Map([
      ['/', () => byId('search').focus()],
      ['0', fit],
      ['+', () => camera.zoom(ZOOM_STEP)],
      ['=', () => camera.zoom(ZOOM_STEP)],
      ['-', () => camera.zoom(1 / ZOOM_STEP)],
      ['ArrowLeft', () => camera.pan(-PAN_STEP, 0)],
      ['ArrowRight', () => camera.pan(PAN_STEP, 0)],
      ['ArrowUp', () => camera.pan(0, -PAN_STEP)],
      ['ArrowDown', () => camera.pan(0, PAN_STEP)],
    ]);
    document.addEventListener('keydown', event => {
      if (event.key === 'Escape') this.clear();
      const isForDrawing = event.target !== byId('search') && !byId('graph').hidden;
      if (!isForDrawing || event.ctrlKey || event.metaKey || event.altKey || !keys.has(event.key)) return;
      event.preventDefault();
      keys.get(event.key)();
    });
    for (const tab of byId('tabs').children) tab.addEventListener('click', () => this.showTab(tab.dataset.tab));
    byId('zoom-in').addEventListener('click', keys.get('+'));
    byId('zoom-out').addEventListener('click', keys.get('-'));
    byId('fit').addEventListener('click', fit);
    byId('fold').addEventListener('change', ({target}) => {
      this.redraw({folded: new Set(target.checked ? this.trace().repeats : [])});
    });
    byId('all').addEventListener('change', ({target}) => this.redraw({showsAll: target.checked}));
    byId('search').addEventListener('input', () => this.search());
    byId('search').addEventListener('keydown', event => {
      if (event.key === 'Enter') this.stepThroughMatches(event.shiftKey ? -1 : 1);
    });
  }

  showTab(name) {
    for (const tab of byId('tabs').children) tab.classList.toggle('current', tab.dataset.tab === name);
    const sheet = SHEETS[name];
    byId('graph').hidden = Boolean(sheet);
    byId('sheet').hidden = !sheet;
    if (sheet) {
      byId('sheet').replaceChildren(html('div', {}, sheet(this)));
      byId('sheet').scrollTop = 0;
    } else if (name !== this.traceName) {
      this.traceName = name;
      this.selection = {launch: this.selection.launch};
      this.matches = matchesOf(this.trace(), byId('search').value);
      this.redraw({});
    }
  }

  // Keeps `anchor`, a node, in sight.
  redraw(changes, anchor = this.selection.node) {
    const view = Object.assign(this.view(), changes);
    const {repeats} = this.trace();
    const {clientWidth, clientHeight} = byId('graph');
    const boundaries = this.traceName === 'recorded' ? this.report.boundaries : [];
    view.picture = new Picture(this.trace(), this.report.kernels.length, boundaries, view);
    view.layout = arrange(view.picture, new Labels(this.report, view.picture), clientWidth / clientHeight || 1.5);
    this.drawing.show(view.layout);
    this.drawing.showStart();
    const item = this.drawing.itemOf(anchor);
    if (item) this.drawing.reveal(item);

    Object.assign(byId('fold'), {checked: view.folded.size > 0, disabled: repeats.length === 0});
    byId('fold').indeterminate = view.folded.size > 0 && view.folded.size < repeats.length;
    byId('all').checked = view.showsAll;
    this.select(this.selection);
  }

  select(selection) {
    this.selection = selection;
    this.drawing.mark(selection, this.matches);
    byId('panel').replaceChildren(html('div', {}, this.panel()));
    byId('panel').scrollTop = 0;
  }

  panel() {
    const {node, launch} = this.selection;
    if (node !== undefined) return nodePanel(this, node);
    if (launch !== undefined) return launchPanel(this, launch);
    return this.matches === null ? overviewPanel(this) : searchPanel(this);
  }

  clear() {
    byId('search').value = '';
    this.matches = null;
    this.select({});
  }

  pick(thing) {
    if (thing === null) return this.select({});
    return this.select(thing.kernels ? {launch: thing.kernels[0]} : {node: thing.ids[0]});
  }

  // A chip leads to its origin. Any other item folds or unfolds its block.
  open(thing) {
    if (thing === null || thing.kernels) return;
    const repeat = this.trace().repeats.find(({parts}) => parts.some(twins => twins.includes(thing.ids[0])));
    if (thing.origin) {
      this.drawing.reveal(thing.origin);
    } else if (repeat) {
      this.toggleRepeat(repeat);
    }
  }

  toggleRepeat(repeat) {
    const folded = new Set(this.view().folded);
    if (!folded.delete(repeat)) folded.add(repeat);
    this.redraw({folded});
  }

  // A number has no item, so the op that takes it is shown.
  goToNode(traceName, id) {
    this.showTab(traceName);
    if (this.view().picture.source[id] !== id) this.redraw({showsAll: true}, id);
    const user = this.trace().nodes.findIndex(node => node.operands.some(operand => operand.node === id));
    const item = this.drawing.itemOf(id) || this.drawing.itemOf(user);
    if (item) this.drawing.reveal(item);
    this.select({node: id});
  }

  goToLaunch(id) {
    if (!byId('graph').hidden) this.drawing.revealBox(this.view().picture.boxOfLaunch.get(id));
    this.select({launch: id});
  }

  search() {
    this.showTab(this.traceName);
    this.matches = matchesOf(this.trace(), byId('search').value);
    this.select({});
  }

  stepThroughMatches(step) {
    const matches = [...this.matches || []];
    if (matches.length === 0) return;
    const at = matches.indexOf(this.selection.node);
    const next = at < 0 && step < 0 ? matches.length - 1 : (at + step + matches.length) % matches.length;
    this.goToNode(this.traceName, matches[next]);
  }
}

window.page = new Page(JSON.parse(byId('report').textContent));
