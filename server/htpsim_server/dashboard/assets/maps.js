// Draws a memory as a bar of blocks and gaps. The arrow keys or the pointer pick one to describe.

import { el, fill, pagedList, say } from "./dom.js";
import { bytes, inWords, label, plural, sum } from "./words.js";

const THIN_SHARE = 1 / 200; // A part with a smaller share of the bar is widened to be visible.
const MOST_WIDENED_SHARE = 0.1; // The share of the bar that widened parts may take in all.
const MOST_THIN_PARTS = 25; // With more thin parts than this, neighbouring ones are merged.
const CUT_GAP_SHARE = 0.3; // A large free range at the end is shortened to this share.

export function vtcmPanel(section) {
  const show = pagedList(section, 6, mapRow);
  return ({ vtcm, pools }) => show([vtcm, ...pools]);
}

export function addressPanel(section) {
  const show = pagedList(section, 6, mapRow);
  return ({ address_spaces }) => show(address_spaces);
}

function mapRow() {
  const [heading, bar, legend] = [el("div.row"), el("div.bar"), el("div.legend")];
  const readout = el("p.readout");
  readout.ariaLive = "polite";
  Object.assign(bar, { tabIndex: 0, role: "application" });
  let [segments, chosen] = [[], null];

  const choose = (index) => {
    bar.children[chosen]?.classList.remove("chosen");
    chosen = index === null ? null : Math.max(0, Math.min(segments.length - 1, index));
    bar.children[chosen]?.classList.add("chosen");
    say(readout, chosen === null ? "" : describeSegment(segments[chosen]));
  };
  bar.onfocus = () => choose(chosen ?? 0);
  bar.onblur = () => choose(null);
  bar.onpointerleave = () => document.activeElement === bar || choose(null);
  // A finger has left the bar again before the bar gets the focus, so a tap needs the click too.
  bar.onpointerover = bar.onclick = ({ target }) =>
    target === bar || choose([...bar.children].indexOf(target));
  bar.onkeydown = (event) => {
    const targets = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: Infinity };
    if (!(event.key in targets)) return;
    event.preventDefault();
    choose(targets[event.key]);
  };

  const update = (map) => {
    const name = map.id === "vtcm" ? "The chip" : label(map.id, map.name);
    segments = segmentsOf(map);
    bar.ariaLabel = `Map of ${name}`;
    const widened = sum(segments, ({ isThin }) => isThin);
    const leastShare = Math.min(THIN_SHARE, MOST_WIDENED_SHARE / widened);
    bar.style.setProperty("--least", `${100 * leastShare}%`);
    fill(heading, el("h3", name), ...remarksOn(map));
    const beginnings = commonBeginnings(map.blocks);
    fill(bar, ...segments.map((segment) => segmentNode(segment, beginnings)));
    fill(legend, ...legendOf(map));
    choose(chosen);
  };
  return { node: el("div.map", heading, bar, el("div.caption", legend, readout)), update };
}

function remarksOn({ gaps, process, yielded, size_bytes }) {
  const free = sum(gaps, ([, size]) => size);
  const largest = gaps.reduce((most, [, size]) => Math.max(most, size), 0);
  const use = [
    `${bytes(size_bytes - free)} used`,
    `${bytes(free)} free${gaps.length > 1 ? ` in ${plural(gaps.length, "gap")}` : ""}`,
    free > 0 && `largest gap ${bytes(largest)}`,
  ];
  return [
    process && process !== "main" && el("span.note", `process ${process}`),
    yielded && el("span.badge.warning", "yielded"),
    // A few small gaps do not count, since nearly all the free memory is still in one piece.
    largest < 0.75 * free && el("span.badge.warning", "fragmented"),
    el("span.note.last", use.filter(Boolean).join(", ")),
  ];
}

function legendOf({ blocks }) {
  return [...Map.groupBy(blocks, ({ purpose }) => purpose)].map(([purpose, alike]) =>
    el("span", el(`i.${purpose}`), `${purpose} ${bytes(sum(alike, (block) => block.size_bytes))}`),
  );
}

/** Splits a map into segments to draw: `{start, size, width, used, parts, isThin}`, in bytes. */
function segmentsOf(map) {
  const gaps = map.gaps.map(([start, size_bytes]) => ({ start, size_bytes, purpose: "gap" }));
  const parts = [...map.blocks, ...gaps].sort((a, b) => a.start - b.start);
  const tail = parts.at(-1)?.purpose === "gap" ? parts.at(-1) : null;
  const head = map.size_bytes - (tail?.size_bytes ?? 0);
  const cut = head > 0 && head < map.size_bytes / 4;
  const tailWidth = cut ? (head * CUT_GAP_SHARE) / (1 - CUT_GAP_SHARE) : map.size_bytes - head;
  const thin = (head + tailWidth) * THIN_SHARE;
  const crowded = sum(parts, ({ size_bytes }) => size_bytes < thin) > MOST_THIN_PARTS;

  const segments = [];
  for (const part of parts) {
    const width = part === tail ? tailWidth : part.size_bytes;
    const joins = crowded && width < thin && segments.at(-1)?.isThin;
    if (!joins) segments.push({ start: part.start, size: 0, width: 0, used: 0, parts: [] });
    const segment = segments.at(-1);
    segment.parts.push(part);
    segment.size += part.size_bytes;
    segment.width += width;
    segment.isThin = segment.width < thin;
    segment.used += part.purpose === "gap" ? 0 : part.size_bytes;
  }
  return segments;
}

const wordsOf = (name) => name.split(/(?<=[\s_./-])/);

/** For each first word of the blocks' names, returns the words that all those names begin with. */
function commonBeginnings(blocks) {
  const names = [...new Set(blocks.map(({ id, name }) => name ?? id))].map(wordsOf);
  const beginnings = new Map();
  for (const [first, alike] of Map.groupBy(names, ([word]) => word)) {
    const differs = (word, at) => alike.some((words) => words[at] !== word || !words[at + 1]);
    const common = alike.length > 1 ? alike[0].slice(0, alike[0].findIndex(differs)) : [];
    beginnings.set(first, common.join(""));
  }
  return beginnings;
}

/** Labels a block. Where there is little room, the beginning that it shares gives way first. */
function blockLabel({ id, name, shared_with }, beginnings) {
  const whole = name ?? id;
  const beginning = beginnings.get(wordsOf(whole)[0]);
  const others = shared_with.length > 0 ? ` +${shared_with.length}` : "";
  return el(
    "p",
    beginning ? el("span.beginning", beginning) : null,
    el("span.ending", whole.slice(beginning.length) + others),
  );
}

function segmentNode({ size, width, used, parts }, beginnings) {
  const blocks = parts.filter((part) => part.purpose !== "gap");
  const text = blocks.length > 1 ? plural(blocks.length, "block") : `${bytes(size)} free`;
  const node = el(
    `div.${blocks[0]?.purpose ?? "gap"}`,
    blocks.length === 1 ? blockLabel(blocks[0], beginnings) : el("p", el("span.ending", text)),
  );
  node.classList.toggle("cut", width < size);
  node.classList.toggle("crowd", parts.length > 1);
  node.style.flexGrow = width;
  if (used > 0 && used < size) node.style.opacity = 0.25 + (0.5 * used) / size;
  return node;
}

function describeSegment({ start, size, width, used, parts }) {
  const place = `${bytes(size)} at 0x${start.toString(16)}`;
  const [{ purpose, id, name, freed, shared_with }] = parts;
  if (parts.length > 1) {
    const blocks = parts.filter((part) => part.purpose !== "gap");
    return `${plural(blocks.length, "block")} and ${bytes(size - used)} of gaps: ${place}`;
  }
  if (purpose === "gap") return `Free: ${place}${width < size ? " (not to scale)" : ""}`;
  const holders = inWords([label(id, name), ...shared_with]);
  const what = id.startsWith(purpose) ? holders : `${purpose} of ${holders}`;
  return `${what}${freed ? " (freed, but still mapped)" : ""}: ${place}`;
}
