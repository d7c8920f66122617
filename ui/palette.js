// Colours. The main categories use Paul Tol's "light" scheme, which colour-blind readers can tell apart
// and which dark text is legible on.

import { clamp, h, styled } from "./dom.js";

/** @type {Map<string, {label: string, colour: string}>} in the order in which they are stacked */
const CATEGORIES = new Map(
  [
    ["user", "User code", "#77aadd"],
    ["native", "Native", "#44bb99"],
    ["dispatch", "Dispatch", "#ffaabb"],
    ["compile", "Compile", "#eedd88"],
    ["gc", "GC", "#ee8866"],
    ["runtime", "Runtime", "#99ddff"],
    ["communication", "Communication", "#bbcc33"],
    ["kernel", "Kernel", "#b89f7a"],
    ["spin", "Spinning", "#a99bc9"],
    ["wait:cpu", "Waiting for a CPU", "#e3b877"],
    ["wait:lock", "Waiting on a lock", "#d4879c"],
    ["wait:gc", "Waiting for the GC", "#f3c3ae"],
    ["wait:channel", "Waiting on a channel", "#8f9be0"],
    ["wait:task", "Waiting for a task", "#a9cf9a"],
    ["wait:io", "Waiting for I/O", "#78c3c9"],
    ["wait:child", "Waiting for a child", "#d3a8e0"],
    ["wait:sleep", "Sleeping", "#cdd1d8"],
    ["wait:other", "Waiting", "#b3ad98"],
    ["unknown", "Unknown", "#9aa3ad"],
    ["idle", "Idle", "#dddddd"],
  ].map(([name, label, colour]) => [name, { label, colour }]),
);
const ORDER = [...CATEGORIES.keys()];

export const FONT = 'Inter, system-ui, -apple-system, "Segoe UI", Roboto, sans-serif';
export const INK = "#141a22";
export const MORE = "#e8604c";
export const LESS = "#4a8fdb";

/** @param {string} text */
export function hashText(text) {
  let hash = 2166136261;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  return hash >>> 8;
}

/** A colour for a name that has none of its own. @param {string} name */
export function nameColour(name) {
  return /** @type {{colour: string}} */ (CATEGORIES.get(ORDER[hashText(name) % 7])).colour;
}

/** @param {string} name "" for samples without a category */
export function categoryColour(name) {
  return CATEGORIES.get(name || "user")?.colour ?? nameColour(name);
}

/** @param {string} name */
export function categoryLabel(name) {
  return CATEGORIES.get(name)?.label ?? (name || "Uncategorised");
}

/** @type {Record<string, string>} the causes that are not named as a category is */
const CATEGORY_OF_CAUSE = { computing: "user", compilation: "compile", waiting: "wait:other" };

/** @param {string} cause */
export function causeColour(cause) {
  return cause === "allocation" ? "#f3c3ae" : categoryColour(CATEGORY_OF_CAUSE[cause] ?? cause);
}

/** @param {string} a @param {string} b */
export function compareCategories(a, b) {
  return ORDER.indexOf(a) - ORDER.indexOf(b);
}

/** @param {string} from @param {string} to @param {number} share of `to` */
export function blend(from, to, share) {
  const [a, b] = [from, to].map((colour) => Number.parseInt(colour.slice(1), 16));
  const channel = (/** @type {number} */ shift) =>
    Math.round(((a >> shift) & 255) * (1 - share) + ((b >> shift) & 255) * share) << shift;
  return `#${(channel(16) | channel(8) | channel(0)).toString(16).padStart(6, "0")}`;
}

/** @param {number} score from -1 (blue) to 1 (red) @param {string} neutral */
export function diverging(score, neutral) {
  return blend(neutral, score > 0 ? MORE : LESS, clamp(Math.abs(score), 0, 1));
}

/** @param {string} colour */
export function swatch(colour) {
  return styled(h("i", { class: "swatch" }), { background: colour });
}

/** @param {string} colour @param {string} label */
export function legendItem(colour, label) {
  return h("span", { class: "legend-item" }, swatch(colour), label);
}

function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const read = (/** @type {string} */ name) => style.getPropertyValue(name).trim();
  return {
    dark: document.documentElement.dataset.theme === "dark",
    surface: read("--surface"),
    sunken: read("--sunken"),
    line: read("--line"),
    text: read("--text"),
    muted: read("--muted"),
    accent: read("--accent"),
  };
}

/** The style sheet's colours, for canvases. */
export let theme = readTheme();

/** @param {string} name @returns {string | null} */
export function preference(name) {
  try {
    return localStorage.getItem(`auger-${name}`);
  } catch {
    return null;
  }
}

/** @param {string} name @param {string} value */
export function setPreference(name, value) {
  try {
    localStorage.setItem(`auger-${name}`, value);
  } catch {
    // Storage is off, so the choice lasts as long as the page.
  }
}

/** @param {string} name */
function applyTheme(name) {
  document.documentElement.dataset.theme = name;
  theme = readTheme();
  dispatchEvent(new Event("themechange"));
}

export function toggleTheme() {
  const name = theme.dark ? "light" : "dark";
  setPreference("theme", name);
  applyTheme(name);
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const followSystem = () =>
  applyTheme(preference("theme") ?? (systemIsDark.matches ? "dark" : "light"));
systemIsDark.addEventListener("change", followSystem);
followSystem();
