// Fills in the whole page from one device's overview.

import { buffersPanel } from "./buffers.js";
import { byId, el, fill, say } from "./dom.js";
import { findingsPanel } from "./findings.js";
import { flowsPanel } from "./flows.js";
import { addressPanel, vtcmPanel } from "./maps.js";
import { queuesPanel } from "./queues.js";
import { Timeline, hasAllCalls } from "./timeline.js";
import { bytes, duration, percent, plural, printable, sum } from "./words.js";

const blankView = byId("view").cloneNode(true);
let panels = null; // Those of the device that is shown.

/** Shows a device's name, chip and mode in the header, or with null nothing. */
export function showTitle(name, { profile, mode } = {}) {
  say(byId("title-name"), name ?? "");
  say(byId("title-chip"), name ? `${profile} · ${mode}` : "");
  document.title = name ? `${printable(name)} · htpsim` : "htpsim";
}

/** Shows an overview. After the first, each must be of the same device, until `hideView`. */
export function showView(view) {
  byId("view").hidden = false;
  panels ??= new Panels();
  panels.update(view);
}

/** Empties the page. No filter, zoom or open finding is left for the next device. */
export function hideView() {
  byId("view").replaceWith(blankView.cloneNode(true));
  panels = null;
}

/** Says whether the device may have changed unseen, in which case the view claims no success. */
export function markStale(isStale) {
  panels?.markStale(isStale);
}

class Panels {
  #view;
  #isStale = false;
  timeline = new Timeline(byId("timeline"));
  #updates = [
    findingsPanel(byId("findings"), (seq) => this.timeline.showCall(seq)),
    flowsPanel(byId("flows")),
    vtcmPanel(byId("vtcm")),
    addressPanel(byId("address-spaces")),
    queuesPanel(byId("queues")),
    buffersPanel(byId("buffers")),
    (view) => this.timeline.update(view),
  ];

  update(view) {
    this.#view = view;
    this.#showVerdict();
    for (const update of this.#updates) update(view);
  }

  markStale(isStale) {
    if (isStale === this.#isStale) return;
    this.#isStale = isStale;
    byId("view").classList.toggle("stale", isStale);
    this.#showVerdict();
  }

  #showVerdict() {
    const view = this.#view;
    fill(byId("summary"), ...summaryOf(view, this.#isStale || view.seq === 0 ? "plain" : "good"));
    byId("no-findings").hidden = view.findings.length > 0;
    say(byId("no-findings"), whyNoFindings(view, this.#isStale));
  }
}

function whyNoFindings({ seq, reset_seq, calls }, isStale) {
  if (isStale) return "None had been found when this view was fetched.";
  if (seq === 0) return "No call has been made.";
  const wasReset = reset_seq || calls[0]?.call === "reset"; // The first release saved no number.
  return `No rule has been broken${wasReset ? " since the reset" : ""}.`;
}

/** Returns the tiles. `cleanTone` is the colour of a figure that shows nothing wrong. */
function summaryOf(view, cleanTone) {
  const { findings, stats, slices, calls } = view;
  const errors = findings.filter(({ severity }) => severity === "error").length;
  const warnings = findings.length - errors;
  const dropped = stats.dropped_findings ? `, ${stats.dropped_findings} older ones dropped` : "";
  const copyingUs = sum(slices, ({ name, busy_us }) => (name === "hidden copy" ? busy_us : 0));
  const copyingShare = copyingUs / sum(calls, ({ time_us }) => time_us);
  const copying = `${copyingUs ? percent(copyingShare) : "none"} on hidden copies`;
  const others = sum(Object.values(stats.live), (count) => count) - stats.live.buffers;
  return [
    tile(
      "Findings",
      plural(errors, "error"),
      plural(warnings, "warning") + dropped,
      errors ? "error" : cleanTone,
    ),
    tile(
      "Copied",
      bytes(stats.copied_bytes),
      `${bytes(stats.zero_copy_bytes)} shared`,
      stats.copied_bytes ? "warning" : cleanTone,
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
  const [free, peak] = [`${bytes(capacity_bytes - used_bytes)} free,`, `peak ${bytes(peak_bytes)}`];
  const remark = el("div", el("span", free), " ", el("span", peak));
  return tile(`${name} in use`, bytes(used_bytes), remark);
}

function tile(name, figure, remark, tone = "plain") {
  return el("div.card", el("dt", name), el(`dd.figure.${tone}`, figure), el("dd.note", remark));
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input") || !panels) return;
  event.preventDefault();
  byId("buffer-filter").focus();
});
matchMedia("(prefers-color-scheme: dark)").onchange = () => panels?.timeline.draw();
// The header stays in sight, so other parts must keep clear of it.
new ResizeObserver(([{ target }]) =>
  document.documentElement.style.setProperty("--header", `${target.offsetHeight}px`),
).observe(document.querySelector("header"));
