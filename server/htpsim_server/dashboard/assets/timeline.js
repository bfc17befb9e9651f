// Panning, zooming and selecting on the timeline, by keyboard and by pointer.

import { GUTTER_PX, LANES_TOP_PX, MARGIN_PX, drawChart, layOut } from "./chart.js";
import { say } from "./dom.js";
import { duration, label, plural, sum } from "./words.js";

const HELP =
  "← → step through the calls, N goes to the next finding, + and − zoom. " +
  "Or tap, drag, and pinch or Ctrl-scroll.";
const MOST_ZOOM = 1e7;
const DRAG_PX = 5; // A pointer that moves less than this while it is down has tapped.
const MARK_REACH_PX = 14; // A finding's mark is narrower than a finger.

export const hasAllCalls = ({ calls: [first] }) =>
  !first || first.seq === 1 || first.call === "reset";

export class Timeline {
  #view;
  #layout;
  #window = null; // The range that is shown. Null shows everything, including new calls.
  #chosenSeq = null;
  #pressed = new Map(); // The x of each pointer that is down.
  #movedPx = 0; // Since the latest one went down.

  constructor(section) {
    this.canvas = section.querySelector("canvas");
    this.axis = section.querySelector("select");
    this.note = section.querySelector(".note");
    this.readout = section.querySelector(".readout");

    this.axis.onchange = () => this.update(this.#view);
    for (const button of section.querySelectorAll("[data-key]")) {
      button.onclick = () => this.#press(button.dataset.key);
    }
    this.canvas.onkeydown = (event) => {
      if (!event.ctrlKey && !event.metaKey && !event.altKey && this.#press(event.key))
        event.preventDefault();
    };
    this.canvas.onpointerdown = ({ pointerId, offsetX }) => {
      this.#pressed.set(pointerId, offsetX);
      this.#movedPx = 0;
    };
    this.canvas.onpointermove = (event) =>
      this.#pressed.has(event.pointerId) ? this.#drag(event) : this.#point(event);
    this.canvas.onpointerup = this.canvas.onpointerleave = ({ pointerId }) =>
      this.#pressed.delete(pointerId);
    this.canvas.onclick = (event) => {
      if (this.#movedPx < DRAG_PX) this.#point(event);
    };
    this.canvas.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.#zoom(Math.exp(event.deltaY / 200), this.#at(event.offsetX));
      this.draw();
    };
    new ResizeObserver(() => this.draw()).observe(section);
  }

  update(view) {
    const before = this.#view;
    this.#view = view;
    // If no call takes any time, a time axis would put them all in one column.
    const timeless = view.calls.length > 0 && view.calls.every(({ time_us }) => time_us === 0);
    const byOrder = timeless || this.axis.value === "order";
    if (byOrder !== this.#layout?.byOrder) this.#window = null;
    this.#layout = layOut(view, byOrder);
    const [first] = view.calls;
    if (first?.call === "reset" && first.seq !== before?.calls[0]?.seq)
      this.#window = this.#chosenSeq = null;
    // Old calls drop out as new ones arrive, so keep the shown range within those that remain.
    if (this.#window) this.#show(this.#window.from, this.#window.to - this.#window.from);
    const count = `${hasAllCalls(view) ? "" : "the latest "}${plural(view.calls.length, "call")}`;
    say(this.note, timeless ? `${count}, in order, as none takes time` : count);
    this.draw();
  }

  showCall(seq) {
    this.#chosenSeq = seq;
    this.#choose(this.#chosen);
    this.draw();
    this.canvas.focus();
  }

  get #shown() {
    return this.#window ?? this.#layout;
  }

  /** Returns the index of the selected call, or -1 if there is none. */
  get #chosen() {
    const { calls } = this.#view;
    const index = this.#chosenSeq - calls[0]?.seq;
    return this.#chosenSeq !== null && index in calls ? index : -1;
  }

  #press(key) {
    const [{ calls }, index] = [this.#view, this.#chosen];
    const centre = this.#layout.callBars[index]?.from ?? (this.#shown.from + this.#shown.to) / 2;
    const nextFinding = (after) => calls.findIndex((call, at) => at > after && call.rules.length);
    const action = {
      ArrowLeft: () => this.#choose((index < 0 ? calls.length : index) - 1),
      ArrowRight: () => this.#choose(index + 1),
      Home: () => this.#choose(0),
      End: () => this.#choose(calls.length - 1),
      n: () => this.#choose([nextFinding(index), nextFinding(-1)].find((at) => at >= 0)),
      "+": () => this.#zoom(0.5, centre),
      "-": () => this.#zoom(2, centre),
      0: () => (this.#window = null),
    }[{ "=": "+", N: "n" }[key] ?? key];
    action?.();
    this.draw();
    return Boolean(action);
  }

  /** Selects the call under a pointer, or above the lanes that of a finding's mark nearby. */
  #point({ offsetX, offsetY }) {
    const { callBars, marks } = this.#layout;
    const at = this.#at(offsetX);
    const distance = (mark) => Math.abs(mark.at - at);
    const reach = this.#at(offsetX + MARK_REACH_PX) - at;
    const near = offsetY < LANES_TOP_PX ? marks.filter((mark) => distance(mark) < reach) : [];
    const [nearest] = near.sort((a, b) => distance(a) - distance(b));
    const index = nearest?.index ?? callBars.findLastIndex((bar) => bar.from <= at);
    this.#chosenSeq = this.#view.calls[index]?.seq ?? null;
    this.draw();
  }

  /** Pans with one pointer, or with two zooms about the one that has not moved. */
  #drag({ pointerId, offsetX }) {
    const earlierX = this.#pressed.get(pointerId);
    const [, otherX] = [...this.#pressed].find(([id]) => id !== pointerId) ?? [];
    this.#pressed.set(pointerId, offsetX);
    this.#movedPx += Math.abs(offsetX - earlierX);
    const { from, to } = this.#shown;
    const spreadPx = (x) => Math.max(DRAG_PX, Math.abs(x - otherX));
    if (otherX === undefined) this.#show(from + this.#at(earlierX) - this.#at(offsetX), to - from);
    else this.#zoom(spreadPx(earlierX) / spreadPx(offsetX), this.#at(otherX));
    this.draw();
  }

  #at(offsetX) {
    const { from, to } = this.#shown;
    const widthPx = this.canvas.clientWidth - GUTTER_PX - MARGIN_PX;
    return from + ((offsetX - GUTTER_PX) / widthPx) * (to - from);
  }

  #choose(index) {
    const bar = this.#layout.callBars[index];
    if (!bar) return;
    this.#chosenSeq = this.#view.calls[index].seq;
    const { from, to } = this.#shown;
    if (bar.from < from || bar.from > to) this.#show(bar.from - (to - from) / 2, to - from);
  }

  #zoom(factor, centre) {
    const { from, to } = this.#shown;
    const length = (to - from) * factor;
    if (length * MOST_ZOOM > this.#layout.to) this.#show(centre - (centre - from) * factor, length);
  }

  #show(from, length) {
    const whole = this.#layout;
    const start = Math.max(whole.from, Math.min(from, whole.to - length));
    this.#window = length < whole.to - whole.from ? { from: start, to: start + length } : null;
  }

  draw() {
    if (!this.#view || !this.canvas.clientWidth) return;
    const index = this.#chosen;
    drawChart(this.canvas, this.#layout, this.#shown, this.#layout.callBars[index]);
    const { calls } = this.#view;
    const hasGone = this.#chosenSeq !== null && this.#chosenSeq < calls[0]?.seq;
    if (hasGone) say(this.readout, `Call ${this.#chosenSeq} is older than those shown here.`);
    else say(this.readout, index < 0 ? HELP : describeCall(calls[index], this.#view));
  }
}

function describeCall({ seq, call, id, request, site, time_us, error, rules }, view) {
  const { slices, flows, buffers } = view;
  const object = id ?? request.id;
  const name =
    flows.find(({ user }) => user === object)?.user_name ??
    buffers.find((buffer) => buffer.id === object)?.name ??
    (id && request.name);
  const own = slices.filter((slice) => slice.seq === seq);
  const parts = Map.groupBy(own, ({ unit, name }) =>
    unit === "fastrpc" ? name : unit.toUpperCase(),
  );
  const times = [...parts].map(
    ([name, alike]) => `${name} ${duration(sum(alike, (each) => each.busy_us))}`,
  );
  return [
    [`Call ${seq}:`, call, label(object, name), site && `at ${site}`].filter(Boolean).join(" "),
    duration(time_us) + (times.length > 1 ? ` (${times.join(", ")})` : ""),
    error && "refused",
    ...new Set(rules),
  ]
    .filter(Boolean)
    .join(" · ");
}
