// What items, edges and boxes say, and so how large they are. The fonts are those of drawing.css.
/* global bytesText, counted, entryOf, isOp, launchesText, largest, oneLine, secondsText, shortTypeText, sum */
/* exported Labels, BOX_LINE_HEIGHT, ITEM_LINE_HEIGHT */
'use strict';

const ITEM_LINE_HEIGHT = 12;
const BOX_LINE_HEIGHT = 17;
const LONGEST_LABEL = 30;
const MOST_REASON_LINES = 5;

// One text for them all: "expert*.weight" if only their numbers differ, or else the first.
function summary(texts) {
  const [first = '', ...others] = new Set(texts);
  const [pieces, ...theirs] = [first, ...others].map(text => text.split(/(\d+)/));
  const pattern = pieces.map((piece, i) => i % 2 === 1 && theirs.some(each => each[i] !== piece) ? null : piece);
  const fits = each => each.length === pattern.length && pattern.every((piece, i) => [null, each[i]].includes(piece));
  if (theirs.every(fits)) return oneLine(pattern.map(piece => piece === null ? '*' : piece).join(''), LONGEST_LABEL);
  return `${oneLine(first, LONGEST_LABEL)}, …`;
}

function numberText({value, op}) {
  return /^-?\d{10,}$/.test(value) ? Number(value).toPrecision(2) : value || op;
}

// What a launch does, when none of its ops is drawn.
function emptyText(stages) {
  if (stages.every(kernel => kernel.kind === 'pack')) return 'packs for matmuls';
  return `${counted(stages.length, 'kernel')}, for checks or copies`;
}

class Labels {
  constructor(report, picture) {
    this.report = report;
    this.picture = picture;
    this.widths = new Map();
    this.context = document.createElement('canvas').getContext('2d');
    this.family = getComputedStyle(document.body).fontFamily;
  }

  widthOf(text, size, weight = 400) {
    return entryOf(this.widths, `${size} ${weight} ${text}`, () => {
      this.context.font = `${weight} ${size}px ${this.family}`;
      return this.context.measureText(text).width;
    });
  }

  // Numbers are written into the op that takes them: "mul(·, 0.5)".
  opText(nodes) {
    const [node] = nodes;
    if (node.kind === 'input') return summary(nodes.map(each => each.name || `input ${each.attributes}`));
    if (node.kind === 'number') return numberText(node);
    if (node.op === 'split_with_sizes') return 'split';
    if (['split', 'join'].includes(node.kind)) return node.op;
    const texts = node.operands.map((unused, i) => {
      const sources = nodes.map(each => this.picture.nodes[this.picture.source[each.operands[i].node]]);
      if (sources.some(source => source.kind !== 'number')) return '·';
      return sources.every(source => source.value === sources[0].value) ? numberText(sources[0]) : 'number';
    });
    return oneLine(texts.some(text => text !== '·') ? `${node.op}(${texts.join(', ')})` : node.op, LONGEST_LABEL);
  }

  originText({origin, lane}) {
    if (origin.lane.box !== lane.box) {
      return origin.lane.box.kernels.length > 0 ? `from ${launchesText(origin.lane.box.kernels)}` : '';
    }
    return origin.lane === lane ? 'drawn elsewhere' : `from ${origin.lane.phase}`;
  }

  otherLaunchesText({lane, isChip}, node) {
    const others = node.kernels.filter(launch => this.picture.boxOfLaunch.get(launch) !== lane.box);
    return isChip || others.length === 0 || !isOp(node) ? '' : `also in ${launchesText(others)}`;
  }

  // `details` are the small lines under the op.
  labelItem(item) {
    const nodes = item.ids.map(id => this.picture.nodes[id]);
    item.kind = nodes[0].kind;
    item.isOutput = !item.isChip && nodes.some(node => node.role !== 'none');
    item.text = this.opText(nodes);
    item.copies = nodes.length > 1 ? ` ×${nodes.length}` : '';
    item.details = [
      {style: 'name', text: isOp(nodes[0]) ? summary(nodes.map(node => node.name).filter(Boolean)) : ''},
      {style: 'type', text: item.kind === 'number' ? '' : oneLine(shortTypeText(nodes), 40)},
      {style: 'origin', text: item.origin ? this.originText(item) : this.otherLaunchesText(item, nodes[0])},
    ].filter(detail => detail.text !== '');
    const textWidth = this.widthOf(item.text, 13) + this.widthOf(item.copies, 11, 700);
    item.width = 14 + largest(item.details, detail => this.widthOf(detail.text, 10), textWidth);
    item.height = 20 + ITEM_LINE_HEIGHT * item.details.length;
  }

  labelEdge(edge) {
    if (edge.from === edge.to) {
      edge.to.hasLoop = true;
      return;
    }
    const ranges = [...edge.ranges];
    const shown = ranges.length > 2 ? [ranges[0], '…', ranges[ranges.length - 1]] : ranges;
    edge.label = [...edge.isCarried ? ['to the next'] : [], ...shown.map(range => oneLine(range, 40))].join(' ');
    edge.labelWidth = this.widthOf(edge.label, 11);
  }

  wrapped(text, width) {
    const lines = [];
    for (const word of text.split(/[ \n]+/).filter(Boolean).map(each => oneLine(each, 36))) {
      const longer = `${lines[lines.length - 1]} ${word}`;
      if (lines.length > 0 && this.widthOf(longer, 12) <= width) {
        lines[lines.length - 1] = longer;
      } else {
        lines.push(word);
      }
    }
    return lines.length <= MOST_REASON_LINES ? lines : [...lines.slice(0, MOST_REASON_LINES - 1), '…'];
  }

  labelBox(box) {
    const kernels = box.kernels.map(id => this.report.kernels[id]);
    const stages = kernels.flatMap(launch => launch.stages);
    const seconds = sum(kernels, launch => launch.seconds);
    const figures = [
      box.lanes.length > 0 ? counted(stages.length, 'kernel') : emptyText(stages),
      `reads ${bytesText(sum(kernels, launch => launch.bytes_read))}`,
      `writes ${bytesText(sum(kernels, launch => launch.bytes_written))}`,
      ...seconds > 0 ? [secondsText(seconds)] : [],
    ];
    const reason = kernels.map(launch => launch.reason).find(Boolean) || '';
    const width = Math.min(box.width, 900) - 24;
    const linesOf = (style, text) => this.wrapped(text, width).map(line => ({style, text: line}));
    box.title = kernels.length > 0 ? launchesText(box.kernels).replace('l', 'L') : 'In no launch';
    box.lines = [...linesOf('figures', kernels.length > 0 ? figures.join(' · ') : ''), ...linesOf('reason', reason)];
    box.headHeight = 31 + BOX_LINE_HEIGHT * box.lines.length;
  }
}
