// The open dspqueues, and how full each direction is. The section is hidden if there are none.

import { el, fill, pagedList } from "./dom.js";
import { bytes, plural } from "./words.js";

export function queuesPanel(section) {
  const show = pagedList(section, 8, queueRow);
  return ({ queues }) => {
    section.hidden = queues.length === 0;
    show(queues);
  };
}

function queueRow() {
  const node = el("tr");
  const update = ({ id, session, imported, stale, requests, responses }) => {
    const state = stale ? "lost" : !imported && "not open on the DSP";
    fill(
      node,
      el("td", `${id} in ${session}`, state && el("div.warning", state)),
      ringCell(requests),
      ringCell(responses),
    );
  };
  return { node, update };
}

function ringCell({ size_bytes, used_bytes, packets, written }) {
  return el(
    "td",
    `${plural(packets, "packet")} waiting, ${bytes(size_bytes - used_bytes)} free`,
    el("div.note", `${plural(written, "packet")} written in all`),
  );
}
