// What the side panel says: an overview, a launch, a node, or the matches of a search.
// `page` is the Page, whose methods the links call.
/* global bytesText, capped, counted, flopsText, groupBy, html, isOp, oneLine, secondsText, sum, typeText */
/* exported overviewPanel, launchPanel, nodePanel, searchPanel, launchLink, nodeLink, boundaryCards */
'use strict';

const LEGEND = [
  ['kind-input', 'input'],
  ['kind-pointwise', 'pointwise'],
  ['kind-split', 'split'],
  ['kind-join', 'cat'],
  ['kind-product', 'matmul or whole op'],
  ['kind-reduction', 'reduction'],
  ['kind-indexing', 'indexing'],
  ['kind-external', 'external'],
  ['elsewhere stored', 'stored for a later launch'],
];

function link(text, act) {
  const click = event => {
    event.preventDefault();
    act();
  };
  return html('a', {href: '#', click}, text);
}

const launchLink = (page, id) => link(`Launch\u00a0${id}`, () => page.goToLaunch(id));
const backLink = page => html('span', {class: 'back'}, link('← Overview', () => page.clear()));
const quiet = (...children) => html('span', {class: 'quiet'}, children);
const why = reason => reason && html('p', {class: 'why'}, reason);
const section = (title, children) => children.length > 0 && [html('h3', {}, title), children];

function nodeLink(page, traceName, id) {
  const node = page.report[traceName].nodes[id];
  return link(`%${id} ${node.op} ${oneLine(node.name, 40)}`.trim(), () => page.goToNode(traceName, id));
}

function nodeLine(page, id, remark = '') {
  const node = page.trace().nodes[id];
  const style = id === page.selection.node ? 'line current' : 'line';
  const value = node.value && ` = ${node.value}`;
  const details = quiet(typeText(node), value, ` ${remark}`);
  return html('div', {class: style}, nodeLink(page, page.traceName, id), ' ', details);
}

// Leaves out the facts that are empty.
function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value && value.length !== 0);
  const rows = known.map(([name, value]) => [html('dt', {}, name), html('dd', {class: 'user-text'}, value)]);
  return html('dl', {class: 'facts'}, rows);
}

// One card for each reason, with the values that it applies to. Reasons that differ only in a shape count as one.
function boundaryCards(page, boundaries, lineOf) {
  const valueOf = ({node, buffer}) => node === null ? buffer : nodeLink(page, 'recorded', node);
  const line = boundary => html('div', {}, valueOf(boundary), quiet(` ${bytesText(boundary.bytes)}`), lineOf(boundary));
  const groups = [...groupBy(boundaries, boundary => boundary.reason.replace(/\[.*?\]/g, '[…]'))];
  return capped(groups, 3, ([general, members]) => {
    const reason = members.every(member => member.reason === members[0].reason) ? members[0].reason : general;
    return html('div', {class: 'card'}, why(reason), capped(members, 3, line));
  });
}

function launchCard(page, id) {
  const launch = page.report.kernels[id];
  const ops = page.opsOfLaunch[id];
  const figures = [
    ops > 0 && counted(ops, 'op'),
    counted(launch.stages.length, 'kernel'),
    bytesText(launch.bytes_read + launch.bytes_written),
    launch.runs > 0 && secondsText(launch.seconds),
  ];
  const heading = [html('b', {}, launchLink(page, id)), quiet(` ${figures.filter(Boolean).join(' · ')}`)];
  return html('div', {class: 'card'}, heading, why(launch.reason));
}

function repeatCard(page, repeat) {
  const nodes = repeat.parts.map(twins => page.trace().nodes[twins[0]]).filter(isOp);
  const ops = new Set(nodes.filter(node => node.kind !== 'view').map(node => node.op));
  const isFolded = page.view().folded.has(repeat);
  return html(
      'div', {class: 'card'},
      html('button', {class: 'action', click: () => page.toggleRepeat(repeat)}, isFolded ? 'Unfold' : 'Fold'),
      html('b', {}, `${repeat.copies} × ${counted(nodes.length, 'op')}`),
      html('div', {class: 'quiet'}, oneLine([...ops].join(', '), 70)));
}

function symbolLine({name, source, bound}) {
  return html('div', {}, html('code', {}, name, bound && ` ≤ ${bound}`), quiet(` from ${source}`));
}

function overviewPanel(page) {
  const {report} = page;
  const trace = page.trace();
  const seconds = sum(report.kernels, launch => launch.seconds);
  return [
    html('h2', {}, `${counted(trace.nodes.filter(isOp).length, 'op')} in `,
         `${counted(sum(report.kernels, ({stages}) => stages.length), 'kernel')} and `,
         counted(report.kernels.length, 'launch')),
    facts({
      'Moves': bytesText(sum(report.kernels, launch => launch.bytes_read + launch.bytes_written)),
      'Time': seconds > 0 && secondsText(seconds),
      'Target': report.target,
      'Evaluated for': report.cause,
      'Not cached': report.miss,
    }),
    report.notes.map(note => html('p', {class: 'quiet'}, note)),
    section('Launches, and why they are apart', capped([...report.kernels.keys()], 12, id => launchCard(page, id))),
    section('Repeated blocks', capped(trace.repeats, 6, repeat => repeatCard(page, repeat))),
    section('Sizes known only at run time', capped(trace.symbols, 10, symbolLine)),
    section('Key', [
      html('div', {class: 'legend'}, LEGEND.map(([style, text]) => html('span', {class: style}, text))),
      html('p', {class: 'quiet'}, 'A heavy outline marks a result. A dashed one repeats a value from elsewhere.'),
      html('p', {class: 'quiet'}, 'Drag to pan, scroll to zoom, click for details, double-click a stack to unfold.'),
    ]),
  ];
}

// Identical kernels, such as those of each time step, are listed once.
function kernelCards(page, stages) {
  const groups = [...groupBy(stages, ({kind, extents, ops, listing}) => JSON.stringify([kind, extents, ops, listing]))];
  return capped(groups, 5, ([, alike]) => {
    const [kernel] = alike;
    const listing = page.report.listings[kernel.listing] || {};
    const fold = (title, text) => text && html('details', {}, html('summary', {}, title), html('pre', {}, text));
    return html(
        'div', {class: 'card stage'},
        html('b', {}, kernel.kind), ` ${kernel.extents}`, alike.length > 1 && quiet(` ×${alike.length}`),
        html('div', {class: 'quiet'}, oneLine(kernel.ops, 200)), fold('IR', listing.ir), fold('Code', listing.code));
  });
}

function timeText(launch) {
  if (launch.runs === 0) return 'not timed';
  const perSecond = amount => (amount / launch.seconds / 1e9).toFixed(1);
  const rates = `${perSecond(launch.bytes_read + launch.bytes_written)} GB/s, ${perSecond(launch.flops)} GFLOP/s`;
  return `${secondsText(launch.seconds)}, over ${counted(launch.runs, 'run')}${launch.seconds > 0 ? `\n${rates}` : ''}`;
}

function launchPanel(page, id) {
  const {kernels, boundaries} = page.report;
  const launch = kernels[id];
  const boxMates = page.view().picture.boxOfLaunch.get(id).kernels.filter(other => other !== id);
  const groupCount = new Set(launch.stages.map(kernel => kernel.strand)).size;
  const reads = boundaries.filter(boundary => boundary.to === id);
  const stores = boundaries.filter(boundary => boundary.from === id);
  return [
    backLink(page),
    html('h2', {}, `Launch ${id}`),
    why(launch.reason),
    facts({
      'Fuses': page.opsOfLaunch[id] > 0 && counted(page.opsOfLaunch[id], 'op'),
      'Runs as': `${counted(launch.stages.length, 'kernel')} in ${counted(groupCount, 'fusion group')}`,
      'Threads': String(launch.threads),
      'Reads': bytesText(launch.bytes_read),
      'Writes': bytesText(launch.bytes_written),
      'Work': flopsText(launch.flops),
      'Time': timeText(launch),
    }),
    section('Kernels and their code', kernelCards(page, launch.stages)),
    section('Reads from earlier launches', boundaryCards(page, reads, ({from}) => [' ← ', launchLink(page, from)])),
    section('Stores for later launches', boundaryCards(page, stores, ({to}) => [' → ', launchLink(page, to)])),
    section('Drawn in the same box', capped(boxMates, 5, other => launchCard(page, other))),
  ];
}

function nodePanel(page, id) {
  const {nodes, repeats, symbols} = page.trace();
  const node = nodes[id];
  const users = [...nodes.keys()].filter(user => nodes[user].operands.some(operand => operand.node === id));
  const stores = page.view().picture.boundariesOf.get(id) || [];
  const repeat = repeats.find(each => each.parts.some(twins => twins.includes(id)));
  const mentioned = new Set(`${node.shape.join(' ')} ${node.attributes}`.split(/\W+/));
  const kernels = capped(node.kernels, 8, launch => html('div', {}, launchLink(page, launch)));
  const withoutLaunch = node.kind === 'view' || node.kind === 'split' ? 'no launch: it moves no data' : 'no launch';
  return [
    backLink(page),
    html('h2', {}, `%${id} ${node.op}`),
    facts({
      'Name': node.name,
      'Type': typeText(node),
      'Attributes': node.attributes,
      'Value': node.value,
      'Phase': isOp(node) && node.phase,
      'Part of': node.called !== node.op && node.called,
      'Module': node.module,
      'Source': node.source,
      'Role': node.role !== 'none' && node.role,
      'Runs in': kernels.length > 0 ? kernels : isOp(node) && withoutLaunch,
    }),
    symbols.filter(symbol => mentioned.has(symbol.name)).map(symbolLine),
    section('Why it is stored', boundaryCards(page, stores, ({to}) => [' → ', launchLink(page, to)])),
    section('Operands', capped(node.operands, 10, operand => nodeLine(page, operand.node, operand.range))),
    section('Used by', capped(users, 10, user => nodeLine(page, user))),
    repeat && section('Its twins in a repeated block', [
      repeatCard(page, repeat),
      capped(repeat.parts.find(twins => twins.includes(id)), 5, twin => nodeLine(page, twin)),
    ]),
  ];
}

function searchPanel(page) {
  const matches = [...page.matches];
  return [
    backLink(page),
    html('h2', {}, matches.length === 1 ? '1 match' : `${matches.length.toLocaleString('en')} matches`),
    matches.length > 0 && html('p', {class: 'quiet'}, 'Enter goes to the next, and Shift+Enter to the one before.'),
    capped(matches, 40, id => nodeLine(page, id, page.trace().nodes[id].source)),
  ];
}
