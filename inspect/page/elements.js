// Making elements, and a few helpers for lists. Strings only ever become text nodes, so no name can act as markup.
/* exported html, svg, capped, groupBy, entryOf, largest, sum */
'use strict';

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') {
      element.addEventListener(name, value);
    } else {
      element.setAttribute(name, value);
    }
  }
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

// An attribute that is a function listens for that event. Children may be nested lists, and falsy ones are left out.
function html(tag, attributes, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return filled(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

// The first few of a list, and a button that shows more.
function capped(list, most, render) {
  const shown = list.slice(0, most).map(entry => render(entry));
  if (list.length <= most) return shown;
  const click = () => more.replaceWith(...capped(list.slice(most), 10 * most, render));
  const more = html('button', {class: 'more', click}, `${list.length - most} more…`);
  return [...shown, more];
}

function entryOf(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return map.get(key);
}

function groupBy(list, keyOf) {
  const groups = new Map();
  for (const entry of list) entryOf(groups, keyOf(entry), () => []).push(entry);
  return groups;
}

// Spreading a long list into Math.max would overflow the stack.
function largest(list, valueOf, least = 0) {
  return list.reduce((most, entry) => Math.max(most, valueOf(entry)), least);
}

function sum(list, valueOf) {
  return list.reduce((total, entry) => total + valueOf(entry), 0);
}
