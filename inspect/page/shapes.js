// The SVG for each thing in a drawing.
/* global BOX_LINE_HEIGHT, ITEM_LINE_HEIGHT, groupBy, svg */
/* exported boxShape, itemShape, edgeShape, linkShape, coarseShapes, outlines */
'use strict';

const classes = flags => Object.keys(flags).filter(name => flags[name]).join(' ');
const movedTo = ({x, y}) => `translate(${x.toFixed(1)} ${y.toFixed(1)})`;

function boxShape(box) {
  const {width, height, headHeight} = box;
  const lanes = box.lanes.map(({phase, x, y, ...lane}) => [
    svg('rect', {class: `lane ${phase}`, x: x + 2, y, width: lane.width - 4, height: lane.height - 3}),
    box.namesPhases && svg('text', {class: 'phase', x: x + 12, y: y + 18}, phase),
  ]);
  return svg(
      'g', {class: 'box', transform: movedTo(box)},
      svg('rect', {class: 'frame', width, height, rx: 8}),
      svg('rect', {class: 'head', x: 1, y: 1, width: width - 2, height: headHeight - 2, rx: 7}),
      lanes,
      svg('text', {class: 'title', x: 12, y: 21}, box.title),
      box.lines.map(({style, text}, i) => svg('text', {class: style, x: 12, y: 38 + i * BOX_LINE_HEIGHT}, text)));
}

function itemClasses(item) {
  return classes({
    [`kind-${item.kind}`]: !item.origin,
    elsewhere: item.origin,
    stored: item.isStored,
    output: item.isOutput,
  });
}

function loopShape({width, height}) {
  const y = height / 2;
  return svg(
      'g', {class: 'edge carried'},
      svg('path', {class: 'wire', d: `M${width} ${y + 7}c18 8 18 -22 4 -14`}),
      svg('path', {class: 'arrow', d: `M${width} ${y - 5}l4 -6l3 6z`}));
}

// A stack of cards stands for several nodes.
function itemShape(item) {
  const {width, height} = item;
  const x = width / 2;
  const rx = item.kind === 'input' || item.kind === 'number' || item.isChip ? 13 : 5;
  const detail = ({style, text}, i) => svg('text', {class: `detail ${style}`, x, y: 27 + i * ITEM_LINE_HEIGHT}, text);
  return svg(
      'g', {class: `item ${itemClasses(item)}`, transform: movedTo(item)},
      item.copies && svg('rect', {x: 3, y: 3, width, height, rx}),
      svg('rect', {class: 'face', width, height, rx}),
      item.hasLoop && loopShape(item),
      svg('text', {class: 'op', x, y: 14.5}, item.text, item.copies && svg('tspan', {class: 'copies'}, item.copies)),
      item.details.map(detail));
}

function routePath(route) {
  const steps = route.map(({x, top, bottom}, i) => {
    if (i === 0) return `M${x} ${top}V${bottom}`;
    const middle = (route[i - 1].bottom + top) / 2;
    return `C${route[i - 1].x} ${middle} ${x} ${middle} ${x} ${top}V${bottom}`;
  });
  return steps.join('');
}

function edgeShape(edge) {
  const [first] = edge.route;
  const last = edge.route[edge.route.length - 1];
  const arrow = edge.isCarried ? `M${first.x} ${first.top}l-4 8h8z` : `M${last.x} ${last.bottom}l-3 -5h6z`;
  return svg(
      'g', {class: classes({edge: true, carried: edge.isCarried, stored: edge.isStored})},
      svg('path', {class: 'wire', d: routePath(edge.route)}),
      svg('path', {class: 'arrow', d: arrow}),
      edge.label && svg('text', {x: edge.labelCell.x, y: edge.labelCell.y + 4}, edge.label));
}

// From an item to a chip that repeats it.
function linkShape(chip, isShown) {
  const [x0, y0] = [chip.origin.x + chip.origin.width / 2, chip.origin.y + chip.origin.height];
  const [x1, y1] = [chip.x + chip.width / 2, chip.y];
  return svg(
      'g', {class: classes({link: true, stored: chip.isStored, shown: isShown})},
      svg('path', {class: 'wire', d: `M${x0} ${y0}C${x0} ${y0 + 70} ${x1} ${y1 - 70} ${x1} ${y1}`}));
}

function outlines(rectangles) {
  const outline = ({x, y, width, height}) => `M${x | 0} ${y | 0}h${width | 0}v${height | 0}h-${width | 0}z`;
  return rectangles.map(outline).join('');
}

// A few paths in place of thousands of elements, for a view from too far off to read.
function coarseShapes(boxes, items, isMatch) {
  const styles = groupBy(items, item => isMatch(item) ? 'match' : itemClasses(item));
  return [
    svg('path', {class: 'coarse', d: outlines(boxes)}),
    [...styles].map(([style, members]) => svg('path', {class: `coarse ${style}`, d: outlines(members)})),
  ];
}
