// The page's state, which lives in the URL. Filters have the names of the command line's options.

export const isSnapshot = document.getElementById("snapshot") !== null;

export const CHIP_FILTERS = [
  "focus",
  "match",
  "match-regex",
  "ignore",
  "hide",
  "show",
  "show-from",
  "drop-frames",
  "keep-frames",
  "tag",
  "tag-ignore",
  "time",
  "track",
  "leaf",
  "type-frames",
  "no-inlines",
  "node-fraction",
  "edge-fraction",
];
export const FILTERS = [
  ...CHIP_FILTERS,
  "metric",
  "by",
  "native",
  "no-native",
  "granularity",
  "mine",
  "signatures",
  "no-spawners",
  "compare",
  "relative-percentages",
  "idle",
  "normalize",
];

/** A page opened from a file may change only its fragment. */
function read() {
  return new URLSearchParams((isSnapshot ? location.hash : location.search).slice(1));
}

let current = read();
/** @type {(() => void)[]} */
const listeners = [];

/** @param {string} name */
export function get(name) {
  return current.get(name) ?? "";
}

/** @param {string} name */
export function getAll(name) {
  return current.getAll(name);
}

/** @param {() => void} listener */
export function onChange(listener) {
  listeners.push(listener);
}

function announce() {
  for (const listener of listeners) listener();
}

/**
 * An empty value removes its entry. Back undoes a change, unless it is `minor`.
 * @param {Record<string, string | string[]>} changes
 */
export function set(changes, { minor = false } = {}) {
  const next = new URLSearchParams(current);
  for (const [name, values] of Object.entries(changes)) {
    const wanted = [values].flat().filter(Boolean);
    if (wanted.join("\n") === next.getAll(name).join("\n")) continue;
    next.delete(name);
    for (const value of wanted) next.append(name, value);
  }
  if (String(next) === String(current)) return;
  current = next;
  history[minor ? "replaceState" : "pushState"](null, "", `${isSnapshot ? "#" : "?"}${next}`);
  announce();
}

/** The entry's values, with this one added or, if it is there, removed.
 * @param {string} name @param {string} value */
export function toggled(name, value) {
  const values = getAll(name);
  return values.includes(value) ? values.filter((other) => other !== value) : [...values, value];
}

/** @param {string} name @param {string} value */
export function add(name, value) {
  if (!getAll(name).includes(value)) set({ [name]: toggled(name, value) });
}

/** A span of time in plain seconds, as nanoseconds. @param {string} name @returns {[number, number] | null} */
export function getSpan(name) {
  if (!get(name)) return null;
  const [from, to] = get(name).split(":");
  const span = [Number(from) * 1e9, to ? Number(to) * 1e9 : Number.POSITIVE_INFINITY];
  return span[0] < span[1] ? [span[0], span[1]] : null;
}

/** @param {number} from @param {number} to */
export function spanText(from, to) {
  return [from, to].map((time) => Number((time / 1e9).toFixed(4))).join(":");
}

addEventListener("popstate", () => {
  current = read();
  announce();
});

/** What a switch's value means. @param {string} name */
export function isOn(name) {
  return !["", "0", "false"].includes(get(name));
}
