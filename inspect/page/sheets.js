// The tabs that are not drawings.
/* global boundaryCards, bytesText, capped, flopsText, groupBy, html, launchLink, largest, nodeLink, oneLine */
/* global counted, secondsText, sum, svg */
/* exported SHEETS */
'use strict';

const MOST_CHARTED_BUFFERS = 3000;

// Each column is [title, class, function of an entry].
function table(entries, columns) {
  const row = entry => html('tr', {}, columns.map(([, style, cellOf]) => html('td', {class: style}, cellOf(entry))));
  const head = html('tr', {}, columns.map(([title, style]) => html('th', {class: style}, title)));
  return html('table', {}, head, capped(entries, 200, row));
}

// The amount, over a bar for its share of the largest.
function withShare(entries, amountOf, textOf) {
  const most = largest(entries, amountOf);
  const bar = entry => html('div', {class: 'share', style: `width: ${100 * amountOf(entry) / most}%`});
  return entry => [textOf(amountOf(entry)), amountOf(entry) > 0 && bar(entry)];
}

function launchesSheet(page) {
  const kernels = page.report.kernels.map((launch, id) => ({...launch, id}));
  const reads = groupBy(page.report.boundaries, boundary => boundary.to);
  const reasons = ({id, reason}) => {
    const values = reads.get(id) || [];
    const summary = `Reads ${counted(values.length, 'value')} from earlier launches`;
    const cards = boundaryCards(page, values, ({from}) => [' ← ', launchLink(page, from)]);
    return [reason, values.length > 0 && html('details', {}, html('summary', {class: 'quiet'}, summary), cards)];
  };
  const isTimed = kernels.some(launch => launch.runs > 0);
  return [
    html('h2', {}, 'Launches, in order'),
    table(kernels, [
      ['Launch', 'tight', ({id}) => launchLink(page, id)],
      ['Ops', 'number', ({id}) => String(page.opsOfLaunch[id])],
      ['Kernels', 'number', ({stages}) => String(stages.length)],
      ['Moves', 'number', withShare(kernels, launch => launch.bytes_read + launch.bytes_written, bytesText)],
      ['Work', 'number', withShare(kernels, launch => launch.flops, flopsText)],
      ...isTimed ? [['Time', 'number', withShare(kernels, launch => launch.seconds, secondsText)]] : [],
      ['Why it is apart', '', reasons],
    ]),
  ];
}

function scheduleSheet({report}) {
  return [
    html('h2', {}, 'Schedule'),
    html('p', {class: 'quiet'}, 'A kernel is one loop nest, matmul or library call. A block of rows passes through ',
         'all the kernels of a fusion group while it is in cache. Threads meet only between launches.'),
    html('pre', {}, report.schedule),
  ];
}

function codeSheet(page) {
  const {kernels, listings} = page.report;
  const users = listings.map(() => new Set());
  kernels.forEach(({stages}, id) => stages.forEach(({listing}) => listing === null || users[listing].add(id)));
  const entry = id => html(
      'div', {},
      html('h3', {}, `Listing ${id}`),
      html('b', {}, listings[id].title), [...users[id]].slice(0, 8).map(launch => [' · ', launchLink(page, launch)]),
      html('div', {class: 'listing'}, [listings[id].ir, listings[id].code].map(text => text && html('pre', {}, text))));
  return [html('h2', {}, 'IR and generated code'), capped([...listings.keys()], 30, entry)];
}

// Launches across, and offsets up.
function memoryChart(page, buffers, total) {
  const [left, top, width, height] = [64, 8, 920, 220];
  const count = page.report.kernels.length;
  const xOf = launch => left + width * launch / count;
  const yOf = offset => top + height * (1 - offset / total);
  const bar = ({name, node, bytes, place, offset, first_kernel: first, last_kernel: last}) => {
    const [x, y] = [xOf(first) + 1, yOf(offset + bytes)];
    const size = {width: Math.max(xOf(last + 1) - x - 1, 0.5), height: yOf(offset) - y};
    const holds = node === null ? name : `%${node} ${page.report.recorded.nodes[node].op}`;
    // A launch's kernels take turns in the scratch, so those bars overlap.
    const hasRoom = place === 'arena' && size.height >= 14 && size.width >= 110;
    const title = svg('title', {}, `${name}: ${holds}, ${bytesText(bytes)}`);
    const click = () => node === null || page.goToNode('recorded', node);
    return [
      svg('rect', {class: size.height < 3 ? 'thin' : '', x, y, ...size, click}, title),
      hasRoom && svg('text', {class: 'buffer', x: x + 4, y: y + 11}, oneLine(holds, 16)),
    ];
  };
  const level = offset => [
    svg('line', {x1: left, x2: left + width, y1: yOf(offset), y2: yOf(offset)}),
    svg('text', {'x': left - 6, 'y': yOf(offset) + 4, 'text-anchor': 'end'}, bytesText(offset)),
  ];
  const ticks = [...page.report.kernels.keys()].filter(launch => launch % Math.ceil(count / 12) === 0);
  const tick = launch => svg('text', {'x': xOf(launch + 0.5), 'y': 244, 'text-anchor': 'middle'}, `launch ${launch}`);
  return svg('svg', {class: 'chart', viewBox: '0 0 1000 250'}, [0, total / 2, total].map(level), ticks.map(tick),
             buffers.slice(0, MOST_CHARTED_BUFFERS).map(bar));
}

function memorySheet(page) {
  const {memory} = page.report;
  const buffers = [...memory.buffers].sort((a, b) => b.bytes - a.bytes);
  const chart = (place, total, title) => {
    const held = buffers.filter(buffer => buffer.place === place && buffer.first_kernel !== null);
    const heading = `${title}: ${bytesText(total)}, for temporaries of ${bytesText(sum(held, buffer => buffer.bytes))}`;
    return total > 0 && [html('h3', {}, heading), memoryChart(page, held, total)];
  };
  const placeOf = ({place, offset, reuses}) => {
    if (place === 'arena' || place === 'scratch') return `${place} + ${offset}`;
    if (place === 'own') return 'its own allocation';
    return reuses ? `${place}, written over ${reuses}` : place;
  };
  const lifeOf = ({first_kernel: first, last_kernel: last}) => first === last ? `${first}` : `${first}–${last}`;
  return [
    html('h2', {}, 'Memory'),
    memory.arena_bytes + memory.scratch_bytes === 0 && html('p', {}, 'This plan needs no temporary.'),
    chart('arena', memory.arena_bytes, 'Arena'),
    chart('scratch', memory.scratch_bytes, 'Each thread’s scratch'),
    html('h3', {}, 'Buffers, the largest first'),
    table(buffers, [
      ['Buffer', 'tight', ({name}) => name],
      ['Size', 'number', withShare(buffers, buffer => buffer.bytes, bytesText)],
      ['Place', 'tight', placeOf],
      ['Launches', 'tight', buffer => buffer.first_kernel !== null && lifeOf(buffer)],
      ['Holds', '', ({node}) => node !== null && nodeLink(page, 'recorded', node)],
    ]),
  ];
}

const SHEETS = {kernels: launchesSheet, schedule: scheduleSheet, code: codeSheet, memory: memorySheet};
