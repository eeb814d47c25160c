// Panning and zooming. (x, y) is the point of the drawing at the window's top left corner.
/* exported Camera */
'use strict';

const LARGEST_SCALE = 4;
const LARGEST_FITTED_SCALE = 1.5;
const WINDOW_MARGIN = 16;
const TOOLS_HEIGHT = 40;
const LEAST_DRAG = 4;

class Camera {
  constructor(element, onChange) {
    Object.assign(this, {element, onChange, x: 0, y: 0, scale: 1, leastScale: 0.1, hasDragged: false});
    element.addEventListener('pointerdown', event => this.startDrag(event));
    element.addEventListener('wheel', event => this.turnWheel(event), {passive: false});
  }

  // The part of the drawing that shows.
  view() {
    const {clientWidth, clientHeight} = this.element;
    return {x: this.x, y: this.y, width: clientWidth / this.scale, height: clientHeight / this.scale};
  }

  set({x, y, scale = this.scale}) {
    Object.assign(this, {x, y, scale});
    this.onChange();
  }

  scaleToFit({width, height}) {
    const across = Math.max(this.element.clientWidth - 2 * WINDOW_MARGIN, 1) / width;
    const down = Math.max(this.element.clientHeight - 2 * WINDOW_MARGIN - TOOLS_HEIGHT, 1) / height;
    return Math.min(across, down, LARGEST_FITTED_SCALE);
  }

  // Centres the rectangle. If `leastScale` keeps it from fitting, its top left corner shows.
  fit(rectangle, leastScale = 0) {
    const scale = Math.max(this.scaleToFit(rectangle), leastScale);
    const margin = (room, extent) => Math.max((room / scale - extent) / 2, WINDOW_MARGIN / scale);
    this.set({
      x: rectangle.x - margin(this.element.clientWidth, rectangle.width),
      y: rectangle.y - margin(this.element.clientHeight - TOOLS_HEIGHT, rectangle.height),
      scale,
    });
  }

  centreOn(x, y, scale = this.scale) {
    this.set({x: x - this.element.clientWidth / 2 / scale, y: y - this.element.clientHeight / 2 / scale, scale});
  }

  // The point under (left, top), in the window's pixels, stays where it is.
  zoom(factor, left = this.element.clientWidth / 2, top = this.element.clientHeight / 2) {
    const scale = Math.min(Math.max(this.scale * factor, this.leastScale), LARGEST_SCALE);
    const change = 1 / this.scale - 1 / scale;
    this.set({x: this.x + left * change, y: this.y + top * change, scale});
  }

  pan(right, down) {
    this.set({x: this.x + right / this.scale, y: this.y + down / this.scale});
  }

  // A trackpad's pinch arrives as a wheel with the control key, in small steps.
  turnWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    const {left, top} = this.element.getBoundingClientRect();
    const exponent = Math.max(-0.5, Math.min(0.5, -pixels * (event.ctrlKey ? 0.01 : 0.002)));
    this.zoom(Math.exp(exponent), event.clientX - left, event.clientY - top);
  }

  startDrag(down) {
    if (down.button !== 0) return;
    const start = {x: this.x, y: this.y};
    const drag = new AbortController();
    const move = event => {
      const [right, below] = [event.clientX - down.clientX, event.clientY - down.clientY];
      this.hasDragged = this.hasDragged || Math.hypot(right, below) >= LEAST_DRAG;
      if (this.hasDragged) this.set({x: start.x - right / this.scale, y: start.y - below / this.scale});
    };
    this.hasDragged = false;
    window.addEventListener('pointermove', move, {signal: drag.signal});
    for (const end of ['pointerup', 'pointercancel']) {
      window.addEventListener(end, () => drag.abort(), {signal: drag.signal});
    }
  }
}
