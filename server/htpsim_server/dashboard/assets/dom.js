// Building and updating elements. Text is always inserted as text, never as markup.

import { printable } from "./words.js";

export const byId = (id) => document.getElementById(id);

/** Makes an element, as in `el("p.note", "text", child)`. Null and false children are skipped. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return fill(node, ...children);
}

export function fill(node, ...children) {
  const given = children.filter((child) => child != null && child !== false);
  node.replaceChildren(...given.map((child) => (child instanceof Node ? child : printable(child))));
  return node;
}

export function titled(node, title) {
  node.title = printable(title ?? "");
  return node;
}

/** Sets a node's text only if it differs, since a screen reader announces every assignment. */
export function say(node, text) {
  if (node.textContent !== printable(text)) fill(node, text);
}

/** Has the browser download `blob`, as a file with this name. */
export function saveFile(name, blob) {
  const link = Object.assign(el("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

/**
 * Returns a function that shows items in `parent`. `create()` gives `{node, update(item)}`.
 * An item keeps its node, so the focus, a selection and an open finding survive new data.
 */
export function keyedList(parent, create) {
  let rows = new Map();
  return (items) => {
    const next = new Map(items.map(({ id }) => [id, rows.get(id) ?? create()]));
    for (const [id, row] of rows) if (!next.has(id)) row.node.remove();
    const focused = document.activeElement;
    let place = parent.firstChild;
    for (const item of items) {
      const row = next.get(item.id);
      const state = JSON.stringify(item);
      if (row.state !== state) row.update(item);
      row.state = state;
      if (row.node === place) place = place.nextSibling;
      else parent.insertBefore(row.node, place);
    }
    if (document.activeElement !== focused) focused.focus({ preventScroll: true });
    rows = next;
  };
}

/** Like `keyedList`, but shows a section's `.list` one page at a time, with a button for more. */
export function pagedList(section, pageSize, create) {
  const show = keyedList(section.querySelector(".list"), create);
  const more = section.querySelector(".more");
  let [all, limit] = [[], pageSize];
  const update = (items) => {
    all = items;
    show(all.slice(0, limit));
    more.hidden = all.length <= limit;
    more.textContent = `Show more (${(all.length - limit).toLocaleString("en")} left)`;
  };
  more.addEventListener("click", () => {
    limit *= 4;
    update(all);
  });
  return update;
}
