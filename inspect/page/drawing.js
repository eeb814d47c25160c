// Shows a layout. Only what is near the window becomes elements, so a graph of any size pans smoothly.
/* global Camera, boxShape, coarseShapes, edgeShape, itemShape, linkShape, outlines, svg */
/* exported Drawing */
'use strict';

const MOST_DETAILED_ITEMS = 1200;
const MOST_SHOWN_LINKS = 4;
const COMFORTABLE_SCALE = 0.8;
const LEGIBLE_SCALE = 0.55;
const LEAST_OPENING_SCALE = 0.42;

function overlap(a, b) {
  return a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;
}

function contains(a, b) {
  return a.x <= b.x && b.x + b.width <= a.x + a.width && a.y <= b.y && b.y + b.height <= a.y + a.height;
}

class Drawing {
  // `onPick` and `onOpen` take what was clicked or double-clicked: an item, a box or nothing.
  constructor(parent, onPick, onOpen) {
    const unlessDragged = act => event => this.camera.hasDragged || act(this.thingAt(event));
    this.scene = svg('g', {});
    this.element = svg('svg', {
      id: 'drawing',
      click: unlessDragged(onPick),
      dblclick: unlessDragged(onOpen),
      pointerover: event => this.hover(this.thingAt(event)),
    }, this.scene);
    const steer = event => this.steer(event);
    this.map = svg('svg', {id: 'map', pointerdown: steer, pointermove: steer});
    parent.append(this.element, this.map);
    this.camera = new Camera(this.element, () => this.update());
    Object.assign(this, {layout: null, selection: {}, matches: null, hovered: null, shapes: new Map()});
    new ResizeObserver(() => this.update()).observe(parent);
  }

  // The caller then points the camera.
  show(layout) {
    this.layout = layout;
    this.drawn = null;
    this.camera.leastScale = Math.min(0.1, this.camera.scaleToFit(layout.bounds) / 2);
    this.window = svg('rect', {class: 'window'});
    this.map.setAttribute('viewBox', `-20 -20 ${layout.bounds.width + 40} ${layout.bounds.height + 40}`);
    this.map.replaceChildren(
        svg('path', {class: 'boxes', d: outlines(layout.boxes)}),
        svg('path', {class: 'items', d: outlines(layout.items)}),
        this.window);
  }

  // All of it, if its shape can be made out, and otherwise its start.
  showStart() {
    const {bounds, items} = this.layout;
    this.camera.fit(bounds, this.camera.scaleToFit(bounds) < LEAST_OPENING_SCALE ? COMFORTABLE_SCALE : 0);
    if (items.length === 0 || items.some(item => contains(this.camera.view(), item))) return;
    this.reveal(items.reduce((first, item) => item.y < first.y ? item : first));
  }

  reveal(item) {
    if (this.camera.scale >= LEGIBLE_SCALE && contains(this.camera.view(), item)) return;
    const scale = Math.max(this.camera.scale, COMFORTABLE_SCALE);
    this.camera.centreOn(item.x + item.width / 2, item.y + item.height / 2, scale);
  }

  revealBox(box) {
    if (this.camera.scale >= LEGIBLE_SCALE && contains(this.camera.view(), box)) return;
    this.camera.fit(box, LEGIBLE_SCALE);
  }

  itemOf(id) {
    const items = this.layout.items.filter(item => item.ids.includes(id));
    return items.find(item => !item.isChip) || items[0];
  }

  // `selection` has a `node` or a `launch`, or neither. `matches` is a set of nodes, or null if nothing is sought.
  mark(selection, matches) {
    if (matches !== this.matches) this.drawn = null;
    Object.assign(this, {selection, matches});
    this.element.classList.toggle('searching', matches !== null);
    this.update();
    this.highlight();
  }

  update() {
    const view = this.camera.view();
    if (this.layout === null || view.width === 0) return;
    this.scene.setAttribute('transform', `scale(${this.camera.scale}) translate(${-view.x} ${-view.y})`);
    for (const [name, value] of Object.entries(view)) this.window.setAttribute(name, value);
    this.map.style.display = contains(view, this.layout.bounds) ? 'none' : '';
    const {drawn} = this;
    const needsDetail = drawn && drawn.isCoarse && view.width < drawn.view.width / 1.3;
    if (!drawn || !contains(drawn.region, view) || needsDetail) this.draw(view);
  }

  draw(view) {
    const {layout} = this;
    const isSmall = layout.items.length + layout.boxes.length <= MOST_DETAILED_ITEMS;
    const reach = isSmall ? 1e6 : 0.3;
    const [dx, dy] = [reach * view.width, reach * view.height];
    const region = {x: view.x - dx, y: view.y - dy, width: view.width + 2 * dx, height: view.height + 2 * dy};
    const boxes = layout.boxes.filter(box => overlap(box, region));
    const items = layout.items.filter(item => overlap(item, region));
    const isCoarse = items.length + boxes.length > MOST_DETAILED_ITEMS;
    this.drawn = {view, region, isCoarse};
    this.shapes = new Map();
    this.links = new Map();
    const isMatch = item => this.isMatch(item);
    const shapes = isCoarse ? coarseShapes(boxes, items, isMatch) : this.detail(boxes, items, region);
    this.scene.replaceChildren(svg('g', {}, shapes));
    this.highlight();
  }

  detail(boxes, items, region) {
    const kept = (map, shapeOf) => thing => map.set(thing, Object.assign(shapeOf(thing), {thing})).get(thing);
    const chips = items.filter(item => item.origin);
    const areFew = this.layout.items.filter(item => item.origin && item.isStored).length <= MOST_SHOWN_LINKS;
    const edges = this.layout.edges.filter(edge => overlap(edge.bounds, region)).slice(0, 4 * MOST_DETAILED_ITEMS);
    return [
      boxes.map(kept(this.shapes, boxShape)),
      chips.map(kept(this.links, chip => linkShape(chip, areFew && chip.isStored))),
      edges.map(kept(this.shapes, edgeShape)),
      items.map(kept(this.shapes, itemShape)),
    ];
  }

  isMatch(item) {
    return this.matches !== null && item.ids.some(id => this.matches.has(id));
  }

  // Marks the selection and the matches, and the edges of whatever is selected or under the pointer.
  highlight() {
    if (!this.drawn) return;
    const {node, launch} = this.selection;
    const isSelected = thing => thing.kernels ? thing.kernels.includes(launch) : thing.ids.includes(node);
    const isLit = item => item === this.hovered || isSelected(item);
    for (const [thing, {classList}] of this.shapes) {
      if (thing.route) {
        classList.toggle('near', isLit(thing.from) || isLit(thing.to));
      } else {
        classList.toggle('selected', isSelected(thing));
        classList.toggle('match', !thing.kernels && this.isMatch(thing));
      }
    }
    for (const [chip, {classList}] of this.links) classList.toggle('near', isLit(chip) || isLit(chip.origin));
  }

  hover(thing) {
    if (thing === this.hovered) return;
    this.hovered = thing;
    this.highlight();
  }

  thingAt(event) {
    const shape = event.target.closest('.item, .box');
    return shape ? shape.thing : null;
  }

  steer(event) {
    if (event.buttons !== 1) return;
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.map.getScreenCTM().inverse());
    this.camera.centreOn(point.x, point.y);
  }
}
