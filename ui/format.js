// Numbers and names as people read them.

/** @import {Frame} from "./types.js" */

/** @type {Record<string, number>} */
const NANOSECONDS_IN = { nanoseconds: 1, microseconds: 1e3, milliseconds: 1e6, seconds: 1e9 };
/** @type {[number, string][]} */
const TIME_STEPS = [
  [3600e9, "h"],
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
/** @type {[number, string][]} */
const BYTE_STEPS = [
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [1024, "KiB"],
  [1, "B"],
];

/** @param {number} value @param {[number, string][]} steps */
function scaled(value, steps) {
  const [size, name] = steps.find(([least]) => Math.abs(value) >= least) ?? steps[steps.length - 1];
  const number = Math.abs(value / size);
  const digits = size === 1 || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;
  return `${value < 0 ? "−" : ""}${number.toFixed(digits)} ${name}`;
}

/** @param {number} value @param {string} unit */
export function amount(value, unit) {
  if (value === 0) return "0";
  if (Object.hasOwn(NANOSECONDS_IN, unit)) return scaled(value * NANOSECONDS_IN[unit], TIME_STEPS);
  if (unit === "bytes") return scaled(value, BYTE_STEPS);
  return value.toLocaleString("en-US", { maximumFractionDigits: 3 }).replace("-", "−");
}

/** @param {number} value @param {string} unit */
export function change(value, unit) {
  return (value > 0 ? "+" : "") + amount(value, unit);
}

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  return amount(nanoseconds, "nanoseconds");
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  const share = whole ? (100 * part) / whole : 0;
  if (share > 0 && share < 0.05) return "<0.1%";
  return `${share.toFixed(1).replace("-", "−")}%`;
}

/** @param {number} now @param {number} before */
export function growth(now, before) {
  if (!before) return now ? "new" : "";
  return (now > before ? "+" : "") + percent(now - before, before);
}

/** @param {string} path */
export function basename(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** @param {Frame} frame */
export function place(frame) {
  return frame.file + (frame.file && frame.line ? `:${frame.line}` : "");
}

/** @param {Frame} frame */
export function shortPlace(frame) {
  return basename(place(frame));
}

/** @param {number} count @param {string} noun */
export function plural(count, noun) {
  const ending = count === 1 ? "" : noun.endsWith("s") ? "es" : "s";
  return `${count.toLocaleString("en-US")} ${noun}${ending}`;
}

/** A regular expression for exactly this text. @param {string} text */
export function exactly(text) {
  return `^${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
}

/** The filter for one value of a label. The server takes a number, or a name with punctuation in
 * it, as it stands; a plain word would match inside longer ones.
 * @param {string} key @param {string} value */
export function tagFilter(key, value) {
  return `${key}=${/^\d+$|[ ,()[\]{}.*+?|^$\\#]/.test(value) ? value : exactly(value)}`;
}

/** Undoes `exactly`, and leaves any other expression as it is. @param {string} pattern */
export function readable(pattern) {
  const text = pattern.slice(1, -1).replace(/\\(.)/g, "$1");
  return exactly(text) === pattern ? text : pattern;
}
