// Formatting sizes, times, objects and call sites.

const BYTE_UNITS = [
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "B"],
];
const TIME_UNITS = [
  [1e6, "s"],
  [1e3, "ms"],
  [1, "µs"],
];

function scaled(amount, units, digits) {
  const [size, unit] = units.find(([size]) => amount >= size) ?? units.at(-1);
  const value = amount / size;
  return `${value >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits))} ${unit}`;
}

export const bytes = (count) => scaled(count, BYTE_UNITS, 3);
export const duration = (microseconds, digits = 3) => scaled(microseconds, TIME_UNITS, digits);
export const plural = (count, noun) =>
  `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export function percent(share) {
  if (share < 0.01) return "under 1%";
  return share > 0.99 && share < 1 ? "over 99%" : `${Math.round(100 * share)}%`;
}
export const sum = (items, amountOf) => items.reduce((total, item) => total + amountOf(item), 0);

/** Escapes control characters, which would be invisible or would reverse the text around them. */
export const printable = (text) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    const hex = character.charCodeAt(0).toString(16);
    return hex.length > 2 ? `\\u${hex.padStart(4, "0")}` : `\\x${hex.padStart(2, "0")}`;
  });

/** Names an object in the way that findings do. */
export const label = (id, name) => (name ? `${id} '${name}'` : id);

/** Joins texts as `a, b and c`, naming only the first few of many. */
export function inWords(texts, most = 8) {
  const rest = texts.length > most ? [`${texts.length - most} more`] : [];
  return new Intl.ListFormat("en-GB").format([...texts.slice(0, most), ...rest]);
}

/** Returns a call site without its folders, such as `run.py:40`. */
export const shortSite = (site) => site.replace(/^.*[\\/]/, "");
