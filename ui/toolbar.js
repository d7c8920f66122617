// The controls that every view shares, and the chips of the filters in force.

import { address, request } from "./api.js";
import { button, h, iconButton, picker, setChildren } from "./dom.js";
import { readable } from "./format.js";
import { showMenu } from "./popups.js";
import { CHIP_FILTERS, get, getAll, set, toggled } from "./state.js";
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
function statePicker(label, name, choices, usual = "") {
  const chosen = getAll(name).at(-1) ?? usual;
  if (!choices.some(([value]) => value === chosen)) choices.push([chosen, chosen]);
  return picker(label, choices, chosen, (value) => set({ [name]: value === usual ? "" : value }));
}

/** @param {string} label @param {string} name @param {string} title */
function toggle(label, name, title) {
  const props = { title, "aria-label": label, "aria-pressed": String(get(name) !== "") };
  return button(label, () => set({ [name]: get(name) ? "" : "1" }), props);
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
function controlsFor({ metrics, default_metric, labels, has_managed, diff }) {
  const pair = (/** @type {string} */ name) => /** @type {[string, string]} */ ([name, name]);
  const groups = labels.filter((key) => key !== "pid" && key !== "tid");
  return [
    statePicker(
      "Metric",
      "metric",
      metrics.map(({ name }) => pair(name)),
      default_metric,
    ),
    groups.length > 0 && statePicker("Group by", "by", [["", "nothing"], ...groups.map(pair)]),
    statePicker("Show", "granularity", [...LEVELS]),
    has_managed && nativePicker(),
    has_managed && toggle("Signatures", "signatures", "Tell the specializations of a method apart"),
    toggle("Relative %", "relative-percentages", "Make what the filters keep 100%"),
    (get("metric") || default_metric) === "wall" &&
      toggle("Idle", "idle", "Include idle pool threads"),
    diff && toggle("Normalize", "normalize", "Scale the new profile to the old one's total"),
  ];
}

/** @param {string} name @param {string} value */
function chip(name, value) {
  const labelled = name.startsWith("tag") || name === "track";
  const text =
    name === "time"
      ? `${value.replace(":", " – ")} s`
      : labelled
        ? value.replace(/=(.*)/, (_, rest) => `: ${readable(rest)}`)
        : readable(value);
  return h(
    "span",
    { class: "chip", title: `--${name} ${value}` },
    h("span", { class: "muted" }, name),
    h("span", { class: "name" }, text),
    iconButton("close", `Remove ${name} ${text}`, () => set({ [name]: toggled(name, value) })),
  );
}

/** @param {ProfileInfo} profile */
export function update(profile) {
  if (drawnFor?.profile === profile && drawnFor.filters === address("")) return;
  drawnFor = { profile, filters: address("") };
  const filters = CHIP_FILTERS.flatMap((name) => getAll(name).map((value) => chip(name, value)));
  setChildren(
    chips,
    ...filters,
    filters.length > 1 && button("Clear all", clearFilters, { class: "place" }),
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
