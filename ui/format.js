// Numbers and names as people read them.

/** @import {Frame} from "./types.js" */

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
  [2 ** 50, "PiB"],
  [2 ** 40, "TiB"],
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [1024, "KiB"],
  [1, "B"],
];

/** For counts that would not fit a column, such as of cycles. @type {[number, string][]} */
const COUNT_STEPS = [
  [1e15, "P"],
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
];

/** The units that a profile may use. A test holds these equal to those of src/query/units.c.
 * @type {[string, number, [number, string][]][]} */
const UNITS = [
  ["ns nanosecond nanoseconds", 1, TIME_STEPS],
  ["us microsecond microseconds", 1e3, TIME_STEPS],
  ["ms millisecond milliseconds", 1e6, TIME_STEPS],
  ["s sec second seconds", 1e9, TIME_STEPS],
  ["m min minutes", 60e9, TIME_STEPS],
  ["h hour hours", 3600e9, TIME_STEPS],
  ["b byte bytes", 1, BYTE_STEPS],
  ["kib kb kilobyte kilobytes", 2 ** 10, BYTE_STEPS],
  ["mib mb megabyte megabytes", 2 ** 20, BYTE_STEPS],
  ["gib gb gigabyte gigabytes", 2 ** 30, BYTE_STEPS],
  ["tib tb terabyte terabytes", 2 ** 40, BYTE_STEPS],
  ["pib pb petabyte petabytes", 2 ** 50, BYTE_STEPS],
];
const UNIT_BY_NAME = new Map(
  UNITS.flatMap(([names, size, steps]) => names.split(" ").map((name) => [name, { size, steps }])),
);

/** @param {number} value @param {[number, string][]} steps */
function scaled(value, steps) {
  // A step gives way to the next before it would show four digits. Seconds run up to an hour.
  const fits = (/** @type {[number, string]} */ [size, name], /** @type {number} */ i) =>
    i === steps.length - 1 || Math.abs(value) >= (name === "h" ? size : 999.5 * steps[i + 1][0]);
  const [size, name] = steps[steps.findIndex(fits)];
  const number = Math.abs(value / size);
  const digits = size === 1 || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;
  return `${value < 0 ? "−" : ""}${number.toFixed(digits)} ${name}`;
}

/** @param {number} value @param {string} unit */
export function amount(value, unit) {
  if (value === 0) return "0";
  const known = UNIT_BY_NAME.get(unit?.toLowerCase());
  if (known) return scaled(value * known.size, known.steps);
  if (Math.abs(value) >= 1e6) return scaled(value, COUNT_STEPS);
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
  if (!now) return "gone";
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
  const ending = count === 1 ? "" : /(s|ch)$/.test(noun) ? "es" : "s";
  return `${count.toLocaleString("en-US")} ${noun}${ending}`;
}

/** A regular expression for exactly this text. @param {string} text */
export function exactly(text) {
  return `^${text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
}

/** @type {Record<string, string>} */
let aliases = {};

/** @param {Record<string, string>} lasting see ProfileInfo */
export function setAliases(lasting) {
  aliases = lasting;
}

/** What stands on a frame's box. @param {Frame} frame */
export function captionOf(frame) {
  return frame.caption ?? frame.name;
}

/** The filter for one value of a label. The server takes a number, or a name with punctuation in
 * it, as it stands; a plain word would match inside longer ones.
 * @param {string} key @param {string} value */
export function tagFilter(key, value) {
  if (Object.hasOwn(aliases, `${key}=${value}`)) return aliases[`${key}=${value}`];
  return `${key}=${/^\d+$|[ ,()[\]{}.*+?|^$\\#]/.test(value) ? value : exactly(value)}`;
}

/** Undoes `exactly`, and leaves any other expression as it is. @param {string} pattern */
export function readable(pattern) {
  const text = pattern.slice(1, -1).replace(/\\(.)/g, "$1");
  return exactly(text) === pattern ? text : pattern;
}
