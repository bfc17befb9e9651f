// Fills in the whole page from one device's overview.

import { buffersPanel } from "./buffers.js";
import { byId, el, fill } from "./dom.js";
import { findingsPanel } from "./findings.js";
import { flowsPanel } from "./flows.js";
import { addressPanel, vtcmPanel } from "./maps.js";
import { Timeline, hasAllCalls } from "./timeline.js";
import { bytes, duration, plural, printable, sum } from "./words.js";

const timeline = new Timeline(byId("timeline"));
const panels = [
  (view) => fill(byId("summary"), ...summaryOf(view)),
  findingsPanel(byId("findings"), (seq) => timeline.showCall(seq)),
  flowsPanel(byId("flows")),
  vtcmPanel(byId("vtcm")),
  addressPanel(byId("address-spaces")),
  buffersPanel(byId("buffers")),
];

/** Shows an overview. `isNew` is true if the previous one was of a different device. */
export function showView(view, name, isNew) {
  byId("view").hidden = false;
  fill(byId("title"), name, el("span.note", `${view.profile} · ${view.mode}`));
  document.title = `${printable(name)} · htpsim`;
  for (const update of panels) update(view);
  if (isNew) timeline.reset(view);
  else timeline.update(view);
}

function summaryOf(view) {
  const { findings, stats, slices, calls } = view;
  const errors = findings.filter(({ severity }) => severity === "error").length;
  const warnings = findings.length - errors;
  const dropped = stats.dropped_findings ? `, ${stats.dropped_findings} older ones dropped` : "";
  const copyingUs = sum(slices, ({ name, busy_us }) => (name === "hidden copy" ? busy_us : 0));
  const copyingShare = copyingUs / sum(calls, ({ time_us }) => time_us);
  const percent = copyingShare < 0.01 ? "under 1" : Math.round(100 * copyingShare);
  const copying = `${copyingUs ? `${percent}%` : "none"} spent on copies`;
  const others = sum(Object.values(stats.live), (count) => count) - stats.live.buffers;
  return [
    tile(
      "Findings",
      plural(errors, "error"),
      plural(warnings, "warning") + dropped,
      errors ? "error" : "good",
    ),
    tile(
      "Copied",
      bytes(stats.copied_bytes),
      `${bytes(stats.zero_copy_bytes)} shared`,
      stats.copied_bytes ? "warning" : "good",
    ),
    tile(
      "Estimated time",
      duration(stats.time_us),
      hasAllCalls(view) ? copying : `${copying} in the latest ${plural(calls.length, "call")}`,
    ),
    memoryTile("VTCM", stats.vtcm),
    memoryTile("Host heap", stats.host_heap),
    tile("Live buffers", stats.live.buffers.toLocaleString("en"), plural(others, "other object")),
  ];
}

function memoryTile(name, { capacity_bytes, used_bytes, peak_bytes }) {
  return tile(`${name}, ${bytes(capacity_bytes)}`, bytes(used_bytes), `peak ${bytes(peak_bytes)}`);
}

function tile(name, figure, remark, tone = "plain") {
  return el("div.card", el("dt", name), el(`dd.figure.${tone}`, figure), el("dd.note", remark));
}
