// Numbers and nodes in words.
/* exported counted, bytesText, secondsText, flopsText, typeText, shortTypeText, oneLine, isOp, launchesText */
'use strict';

function counted(count, noun) {
  const plural = noun.endsWith('ch') ? 'es' : 's';
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : plural}`;
}

function scaled(amount, base, units) {
  let unit = 0;
  for (; amount >= base && unit + 1 < units.length; ++unit) amount /= base;
  return `${amount < 1000 ? Number(amount.toPrecision(3)) : Math.round(amount)}\u00a0${units[unit]}`;
}

const bytesText = bytes => scaled(bytes, 1024, ['B', 'KiB', 'MiB', 'GiB', 'TiB']);
const secondsText = seconds => scaled(seconds * 1e9, 1000, ['ns', 'µs', 'ms', 's']);
const flopsText = flops => scaled(flops, 1000, ['FLOP', 'kFLOP', 'MFLOP', 'GFLOP', 'TFLOP']);
const typeText = node => node.dtype === 'tuple' ? node.dtype : `${node.dtype}[${node.shape.join(', ')}]`;
const isOp = node => node.kind !== 'input' && node.kind !== 'number';

// "f32[64, *]", with a star where the nodes differ.
function shortTypeText(nodes) {
  const [{dtype, shape}] = nodes;
  if (dtype === 'tuple') return dtype;
  const shortDtype = dtype.replace(/^(bf|f|u|i|c)[a-z]*(\d+)$/, '$1$2');
  if (nodes.some(node => node.shape.length !== shape.length)) return `${shortDtype}[…]`;
  const extents = shape.map((extent, dim) => nodes.every(node => node.shape[dim] === extent) ? extent : '*');
  return `${shortDtype}[${extents.join(', ')}]`;
}

function oneLine(text, longest) {
  const letters = [...text.replace(/\n/g, '↵')];
  return letters.length <= longest ? letters.join('') : `${letters.slice(0, longest - 1).join('')}…`;
}

// "launch 2", "launches 2, 5", "launches 2–29" or "launches 2, 4 … 56". The list rises.
function launchesText(launches) {
  const [first, second] = launches;
  const last = launches[launches.length - 1];
  if (launches.length === 1) return `launch ${first}`;
  if (launches.length <= 3) return `launches ${launches.join(', ')}`;
  return last - first + 1 === launches.length ? `launches ${first}–${last}` : `launches ${first}, ${second} … ${last}`;
}
