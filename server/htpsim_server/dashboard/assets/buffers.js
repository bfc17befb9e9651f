// The table of buffers, the largest first.

import { el, fill, pagedList, say, titled } from "./dom.js";
import { bytes, plural, shortSite, sum } from "./words.js";

export function buffersPanel(section) {
  const filter = section.querySelector("[type=search]");
  const withFreed = section.querySelector("[type=checkbox]");
  const show = pagedList(section, 20, bufferRow);
  let all = [];

  const refresh = () => {
    const wanted = filter.value.trim().toLowerCase();
    const matches = ({ id, name, kind, process, site }) =>
      [id, name, kind, process, site].some((text) => text?.toLowerCase().includes(wanted));
    const shown = all.filter(
      (each) => (withFreed.checked || each.freed_seq === null) && matches(each),
    );
    const total = bytes(sum(shown, (each) => each.size_bytes));
    say(section.querySelector(".note"), `${plural(shown.length, "buffer")}, ${total}`);
    show(shown);
  };
  section.addEventListener("input", refresh);

  return ({ buffers }) => {
    all = buffers.toSorted((a, b) => b.size_bytes - a.size_bytes);
    refresh();
  };
}

function bufferRow() {
  const node = el("tr");
  const update = ({ id, name, kind, size_bytes, process, site, made_seq, freed_seq }) =>
    fill(
      node,
      el("td", id, freed_seq !== null && el("span.note", " freed")),
      el("td", name),
      el("td", kind),
      titled(el("td.number", bytes(size_bytes)), plural(size_bytes, "byte")),
      el("td", process),
      titled(el("td", el("code", site ? shortSite(site) : `call ${made_seq}`)), site),
    );
  return { node, update };
}
