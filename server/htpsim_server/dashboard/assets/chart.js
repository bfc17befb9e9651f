// Laying out and drawing the timeline's lanes.

import { bytes, duration, printable } from "./words.js";

export const [GUTTER_PX, MARGIN_PX] = [96, 6]; // To the left and the right of the lanes.
const [AXIS_PX, MARKS_PX, LANE_PX, LEVEL_PX] = [18, 14, 20, 30];
export const LANES_TOP_PX = AXIS_PX + MARKS_PX;
const UNIT_LANES = { fastrpc: "FastRPC", dma: "DMA", hvx: "HVX", hmx: "HMX", cpu: "CPU fallback" };

/** Places calls and work on one axis: in microseconds, or with `byOrder` one step per call. */
export function layOut(view, byOrder) {
  const { calls } = view;
  const firstSeq = calls[0]?.seq ?? 0;
  const endOf = (call) => call.start_us + call.time_us;
  const place = (seq, us) => {
    if (!byOrder) return us;
    let index = Math.max(0, seq - firstSeq);
    // An asynchronous copy can end during a later call, so find the call that covers this time.
    while (index < calls.length - 1 && us > endOf(calls[index]) + 1e-6) index += 1;
    const { start_us, time_us } = calls[index];
    return firstSeq + index + (time_us ? Math.min(1, Math.max(0, (us - start_us) / time_us)) : 0);
  };
  const callBars = calls.map((call) => ({
    from: byOrder ? call.seq : call.start_us,
    to: byOrder ? call.seq + 1 : endOf(call),
    text: call.call,
    colour: call.error ? "error" : "call",
  }));
  const byUnit = Map.groupBy(view.slices, ({ unit }) => unit);
  const barOf = ({ seq, unit, name, start_us, end_us, busy_us }) => ({
    from: place(seq, start_us),
    to: place(seq, end_us),
    text: printable(name),
    colour: name === "hidden copy" ? "copied" : unit,
    busy: busy_us / (end_us - start_us),
  });
  const severities = new Map(view.findings.map(({ rule, severity }) => [rule, severity]));
  const [from, to] = [callBars[0]?.from ?? 0, callBars.at(-1)?.to ?? 0];
  return {
    from,
    to: to > from ? to : from + 1,
    byOrder,
    callBars,
    marks: calls.flatMap(({ rules }, index) =>
      rules.map((rule) => ({
        index,
        at: callBars[index].to - byOrder / 2,
        colour: severities.get(rule) ?? "warning",
      })),
    ),
    lanes: [
      { name: "Calls", bars: callBars },
      ...Object.entries(UNIT_LANES)
        .filter(([unit]) => unit !== "cpu" || byUnit.has(unit))
        .map(([unit, name]) => ({ name, bars: (byUnit.get(unit) ?? []).map(barOf) })),
    ],
    levels: [
      levelLane(
        "VTCM",
        "reservation",
        view.levels.filter(({ memory }) => memory === "vtcm"),
        place,
      ),
      levelLane(
        "Address space",
        "buffer",
        view.levels.filter(({ memory }) => memory !== "vtcm"),
        place,
      ),
    ],
  };
}

/** Returns a lane that charts the total bytes in use in the given memories. */
function levelLane(name, colour, levels, place) {
  const latest = new Map();
  let [total, peak] = [0, 0];
  const steps = levels.map(({ seq, at_us, memory, used_bytes }) => {
    total += used_bytes - (latest.get(memory) ?? 0);
    latest.set(memory, used_bytes);
    peak = Math.max(peak, total);
    return { at: place(seq, at_us), total };
  });
  return { name, colour, steps, peak };
}

/** Draws the part of `layout` between `from` and `to`, with the call `chosen` marked. */
export function drawChart(canvas, layout, { from, to }, chosen) {
  const height = LANES_TOP_PX + layout.lanes.length * LANE_PX + layout.levels.length * LEVEL_PX;
  canvas.style.height = `${height}px`;
  const width = canvas.clientWidth;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const style = getComputedStyle(canvas);
  const colours = {};
  const chart = {
    pen,
    width,
    x: (at) => GUTTER_PX + ((at - from) / (to - from)) * (width - GUTTER_PX - MARGIN_PX),
    use: (name) => (pen.fillStyle = colours[name] ??= style.getPropertyValue(`--${name}`)),
  };
  pen.font = `11px ${style.fontFamily}`;
  pen.textBaseline = "middle";

  drawAxis(chart, from, to, height, layout.byOrder);
  if (chosen) {
    const [left, right] = [chart.x(chosen.from), chart.x(chosen.to)];
    chart.use("chosen");
    pen.fillRect(left - 2, AXIS_PX, right - left + 5, height);
  }
  drawMarks(chart, layout.marks);
  let top = LANES_TOP_PX;
  const rows = [
    ...layout.lanes.map((lane) => [lane, drawBars, LANE_PX]),
    ...layout.levels.map((lane) => [lane, drawLevel, LEVEL_PX]),
  ];
  const names = [["Findings", AXIS_PX + MARKS_PX / 2]];
  for (const [lane, draw, rowPx] of rows) {
    draw(chart, lane, top);
    names.push([lane.name, top + rowPx / 2]);
    top += rowPx;
  }
  pen.clearRect(0, 0, GUTTER_PX - 5, height);
  chart.use("muted");
  for (const [name, middle] of names) pen.fillText(name, 0, middle);
}

function drawAxis({ pen, width, x, use }, from, to, height, byOrder) {
  const least = Math.max(((to - from) * 110) / width, byOrder ? 1 : 0);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= least);
  for (let tick = Math.ceil(from / step); tick * step <= to; tick += 1) {
    const at = tick * step;
    use("line");
    pen.fillRect(Math.round(x(at)), 2, 1, height);
    use("muted");
    const text = byOrder ? `call ${at}` : duration(at, 7);
    // A label that was cut short would read as another number.
    const fits = x(at) + 4 + pen.measureText(text).width <= width;
    if (fits) pen.fillText(text, x(at) + 4, AXIS_PX / 2);
  }
}

function drawMarks({ pen, x, use }, marks) {
  for (const severity of ["warning", "error"]) {
    const columns = new Set(
      marks.filter(({ colour }) => colour === severity).map(({ at }) => Math.round(x(at))),
    );
    use(severity);
    for (const column of columns) pen.fill(new Path2D(`M${column - 5} ${AXIS_PX + 3}h10l-5 9z`));
  }
}

function drawBars({ pen, width, x, use }, { bars }, top) {
  const drawnTo = {}; // The last pixel drawn in each colour, so that no pixel is drawn twice.
  for (const { from, to, text, colour, busy = 1 } of bars) {
    const left = Math.max(Math.round(x(from)), GUTTER_PX - 6);
    const right = Math.max(Math.round(Math.min(x(to), width)) - 1, left + 1);
    if (x(to) < GUTTER_PX || left > width || drawnTo[colour] === right) continue;
    drawnTo[colour] = right;
    use(colour);
    pen.globalAlpha = 0.4 + 0.6 * Math.min(1, busy);
    pen.fillRect(left, top + 2, right - left, LANE_PX - 4);
    pen.globalAlpha = 1;
    if (right - left > 20 && pen.measureText(text).width + 8 < right - left) {
      use("on-colour");
      pen.fillText(text, Math.max(left, GUTTER_PX) + 4, top + LANE_PX / 2);
    }
  }
}

function drawLevel({ pen, width, x, use }, { colour, steps, peak }, top) {
  if (peak === 0) return;
  const floor = top + LEVEL_PX - 2;
  const clamp = (at) => Math.min(width - MARGIN_PX, Math.max(GUTTER_PX, Math.round(x(at))));
  const area = new Path2D();
  let drawn = { left: -1, rise: 0 };
  steps.forEach(({ at, total }, index) => {
    const [left, right] = [clamp(at), clamp(steps[index + 1]?.at ?? Infinity)];
    const rise = Math.ceil(((LEVEL_PX - 6) * total) / peak);
    const unseen =
      x(at) < GUTTER_PX || x(at) > width || (left === drawn.left && rise <= drawn.rise);
    if (left === right && unseen) return;
    drawn = { left, rise };
    area.rect(left, floor - rise, Math.max(1, right - left), rise);
  });
  use(colour);
  pen.globalAlpha = 0.45;
  pen.fill(area);
  pen.globalAlpha = 1;
  use("text");
  pen.fillText(`peak ${bytes(peak)}`, GUTTER_PX + 4, floor - 7);
}
