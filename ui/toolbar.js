// The controls that every view shares, and the chips of the filters in force.

import { address, request } from "./api.js";
import { button, h, iconButton, picker, setChildren } from "./dom.js";
import { readable } from "./format.js";
import { showMenu } from "./popups.js";
import { savedFilters, savedToggles } from "./snapshot.js";
import { CHIP_FILTERS, get, getAll, isOn, isSnapshot, set, toggled } from "./state.js";
import { clearFilters } from "./table.js";

/** @import {ProfileInfo} from "./types.js" */

/** @type {[string, string][]} */
const LEVELS = [
  ["", "Functions"],
  ["lines", "Lines"],
  ["files", "Files"],
];
const DOWNLOADS = [
  ["html", "One page to share (HTML)"],
  ["pprof", "pprof"],
  ["svg", "Flame graph (SVG)"],
  ["folded", "Folded stacks"],
  ["speedscope", "speedscope"],
  ["dot", "Call graph (dot)"],
];

export const controls = h("div", { class: "controls" });
export const chips = h("div", { class: "chips" });
let drawnControls = "";
/** @type {{profile: ProfileInfo, filters: string} | null} */
let drawnFor = null;

/** A picker that also offers a value which only the link knows.
 * @param {string} label @param {string} name @param {[string, string][]} choices */
function statePicker(label, name, choices) {
  const chosen = getAll(name).at(-1) ?? "";
  if (!choices.some(([value]) => value === chosen)) choices.push([chosen, chosen]);
  return picker(label, choices, chosen, (value) => set({ [name]: value }));
}

/** @param {string} label @param {string} name @param {string} title */
function toggle(label, name, title) {
  if (isSnapshot && !savedToggles.includes(name)) return null;
  // A filter such as no-spawners turns its toggle off.
  const pressed = isOn(name) !== name.startsWith("no-");
  const props = { title, "aria-label": label, "aria-pressed": String(pressed) };
  return button(label, () => set({ [name]: isOn(name) ? "" : "1" }), props);
}

/** @param {ProfileInfo} profile */
function metricPicker({ metrics, default_metric }) {
  const chosen = getAll("metric").at(-1) ?? default_metric;
  const names = new Set([...metrics.map(({ name }) => name), chosen]);
  const choose = (/** @type {string} */ metric) => {
    const timed = metrics.find(({ name }) => name === metric)?.has_timeline;
    set({ metric: metric === default_metric ? "" : metric, ...(!timed && { time: "" }) });
  };
  return picker("Metric", [...names].map(pair), chosen, choose);
}

/** @param {string} name @returns {[string, string]} */
function pair(name) {
  return [name, name];
}

function nativePicker() {
  const chosen = ["native", "no-native"].find(get) ?? "";
  return picker(
    "Native frames",
    [
      ["", "Libraries"],
      ["native", "All"],
      ["no-native", "None"],
    ],
    chosen,
    (name) => set({ native: "", "no-native": "", ...(name && { [name]: "1" }) }),
  );
}

/** @param {ProfileInfo} profile */
function controlsFor(profile) {
  const groups = profile.labels.filter((key) => key !== "pid" && key !== "tid");
  const pickers = isSnapshot
    ? []
    : [
        metricPicker(profile),
        groups.length > 0 && statePicker("Group by", "by", [["", "nothing"], ...groups.map(pair)]),
        statePicker("Show", "granularity", [...LEVELS]),
        profile.has_managed && nativePicker(),
      ];
  return [
    ...pickers,
    profile.has_files &&
      toggle("My code", "mine", "Charge libraries to your code that called them"),
    profile.has_signatures &&
      toggle("Signatures", "signatures", "Tell the specializations of a method apart"),
    profile.has_spawners &&
      toggle("Spawners", "no-spawners", "Show each task under the code that started it"),
    toggle("Relative %", "relative-percentages", "Make what the filters keep 100%"),
    (get("metric") || profile.default_metric).endsWith("wall") &&
      toggle("Idle", "idle", "Include idle pool threads"),
    profile.diff &&
      toggle("Normalize", "normalize", "Scale the new profile to the old one's total"),
  ];
}

/** @param {string} name @param {string} value */
function chip(name, value) {
  const labelled = name.startsWith("tag") || name === "track";
  const text =
    name === "time"
      ? `${value.replace(":", " – ")}${/^[\d.:]*$/.test(value) ? " s" : ""}`
      : labelled
        ? value.replace(/=(.*)/, (_, rest) => `: ${readable(rest)}`)
        : name === "match"
          ? value
          : readable(value);
  return h(
    "span",
    { class: "chip", title: `${name} ${value}` },
    h("span", { class: "muted" }, name),
    (value !== "1" || name === "match") && h("span", { class: "name" }, text),
    !isSnapshot &&
      iconButton("close", `Remove ${name} ${text}`, () => set({ [name]: toggled(name, value) })),
  );
}

/** @param {ProfileInfo} profile */
export function update(profile) {
  if (drawnFor?.profile === profile && drawnFor.filters === address("")) return;
  drawnFor = { profile, filters: address("") };
  // The toggle says all that there is to say of `mine`, unless that names paths.
  const names = get("mine") === "1" ? CHIP_FILTERS : [...CHIP_FILTERS, "mine"];
  const entries = names.flatMap((name) => getAll(name).map((value) => [name, value]));
  const filters = (isSnapshot ? savedFilters : entries).map(([name, value]) => chip(name, value));
  setChildren(
    chips,
    ...filters,
    filters.length > 1 && !isSnapshot && button("Clear all", clearFilters, { class: "place" }),
  );
  // Drawn again only on a change, or a growing recording would close an open picker every second.
  const next = h("div", {}, ...controlsFor(profile));
  if (next.innerHTML === drawnControls) return;
  drawnControls = next.innerHTML;
  const focused = controls.contains(document.activeElement) && document.activeElement?.ariaLabel;
  setChildren(controls, ...next.children);
  const again = [...controls.querySelectorAll("select, button")].find(
    ({ ariaLabel }) => ariaLabel === focused,
  );
  if (again instanceof HTMLElement) again.focus();
}

/** @param {string} format */
async function download(format) {
  const response = await request(address("download", { format }));
  const name = response.headers.get("Content-Disposition")?.split('"')[1];
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {(error: unknown) => void} report */
export function downloadButton(report) {
  const opener = iconButton("download", "Download", () => {
    const { left, bottom } = opener.getBoundingClientRect();
    const items = DOWNLOADS.map(([format, label]) => ({
      label,
      run: () => download(format).catch(report),
    }));
    showMenu({ clientX: left, clientY: bottom }, "Download, with these filters", items);
  });
  return opener;
}
