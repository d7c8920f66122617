// The side panel: the selected function with its callers and callees, or else an overview.

import { ask } from "./api.js";
import { button, h, iconButton, setChildren, styled } from "./dom.js";
import { areOffered, askFindings, findingButton } from "./findings.js";
import { amount, percent, place, tagFilter } from "./format.js";
import { actionsFor, frameName, frameProps, SPAWN_HELP } from "./frames.js";
import { categoryColour, categoryLabel, swatch } from "./palette.js";
import { get, isSnapshot, set, toggled } from "./state.js";
import { changeText, growthText, stackedBar } from "./table.js";

/** @import {Finding, Neighbour, Peek, ProfileInfo, Summary, Top, Totals} from "./types.js" */
/** @import {Child} from "./dom.js" */

export const element = h("aside", { class: "details", "aria-label": "Details" });

const FINDINGS_IN_SIGHT = 3;

/** @type {unknown[]} the answers on screen */
let drawn = [];

/** The selected frame, or the nearest to it that this profile has. @returns {Promise<Peek | null>} */
export async function askSelection() {
  return get("function") ? ask("peek", { function: get("function") }) : null;
}

/** @param {string} title @param {Child[]} content */
function section(title, ...content) {
  return h("section", { "aria-label": title }, h("h3", {}, title), ...content);
}

/** @param {Neighbour[]} entries @param {Totals} totals @param {number} whole */
function frameList(entries, { unit }, whole) {
  return entries.map(({ frame, value, base_value, value_noise }) => {
    const size = value - (base_value ?? 0);
    const figures =
      base_value === undefined
        ? [
            h("span", { "data-value": value }, amount(value, unit)),
            h("span", { class: "muted" }, percent(value, whole)),
          ]
        : [
            changeText(size, unit, value_noise),
            h("span", { class: "muted" }, growthText(value, base_value, value_noise)),
          ];
    const entry = h(
      "button",
      { class: "entry", ...frameProps(frame) },
      frameName(frame),
      ...figures,
    );
    return styled(entry, {
      "--share": `${Math.min(100, (100 * Math.abs(size)) / (whole || 1))}%`,
    });
  });
}

/** Each category's share. A click keeps only that category. @param {Summary} summary */
export function categoryList({ categories, base_categories, unit, total, shown }) {
  const before = (/** @type {string} */ name) =>
    base_categories?.find((old) => old.name === name)?.value ?? 0;
  const gone = (base_categories ?? [])
    .filter((old) => !categories.some(({ name }) => name === old.name))
    .map(({ name }) => ({ name, value: 0 }));
  const entries = [...categories, ...gone].map(({ name, value }) => {
    const onclick = () => set({ tag: toggled("tag", tagFilter("category", name)) });
    return h(
      "button",
      { class: "entry", disabled: isSnapshot || !name, "data-category": name, onclick },
      h("span", { class: "name" }, swatch(categoryColour(name)), categoryLabel(name)),
      base_categories && h("span", { class: "muted" }, `${amount(before(name), unit)} →`),
      h("span", { "data-value": value }, amount(value, unit)),
      h("span", { class: "muted" }, percent(value, total)),
    );
  });
  return [stackedBar(categories, shown), ...entries];
}

/** @param {string} label @param {number} value @param {number | undefined} base @param {Totals} totals
 * @param {boolean} [noise] */
function stat(label, value, base, { unit, total }, noise) {
  return h(
    "div",
    { class: "stat" },
    h("span", { class: "muted" }, label),
    h("b", {}, base === undefined ? amount(value, unit) : changeText(value - base, unit, noise)),
    h(
      "span",
      { class: "muted" },
      base === undefined ? percent(value, total) : growthText(value, base, noise),
    ),
  );
}

/** @param {Peek} peek */
function drawFunction(peek) {
  if (!peek.row) return;
  const { frame, flat, cum, base_flat, base_cum, flat_noise, cum_noise } = peek.row;
  const actions = actionsFor(frame).map(({ short, label, key, run }) =>
    button(short, run, { title: `${label} (${key})` }),
  );
  const whole = Math.max(Math.abs(cum), Math.abs(base_cum ?? 0));
  const neighbours = (/** @type {string} */ title, /** @type {Neighbour[]} */ entries) =>
    entries.length > 0 && section(title, ...frameList(entries, peek, whole));
  setChildren(
    element,
    h(
      "section",
      {},
      h(
        "div",
        { class: "details-title" },
        h("h2", { title: frame.name }, frame.name),
        iconButton("close", "Clear the selection", () => set({ function: "" }, { minor: true })),
      ),
      frame.file && h("div", { class: "details-place" }, place(frame)),
      frame.is_spawn && h("div", { class: "details-place" }, SPAWN_HELP),
      h(
        "div",
        { class: "stats" },
        stat("Self", flat, base_flat, peek, flat_noise),
        stat("Total", cum, base_cum, peek, cum_noise),
      ),
      h("div", { class: "actions" }, ...actions),
    ),
    neighbours("Callers", peek.callers),
    neighbours("Callees", peek.callees),
  );
}

/** @param {Summary} summary @param {Top} top @param {Finding[]} findings @param {ProfileInfo} profile */
function drawOverview(summary, top, findings, profile) {
  const hottest = top.rows
    .filter(({ flat, base_flat }) => flat !== (base_flat ?? 0))
    .map(({ frame, flat, base_flat, flat_noise }) => ({
      frame,
      value: flat,
      base_value: base_flat,
      value_noise: flat_noise,
    }));
  const more = findings.length - FINDINGS_IN_SIGHT;
  const categorised = !profile.diff && summary.categories.some(({ name }) => name);
  const compared =
    summary.base_shown !== undefined &&
    section(
      "In all",
      h(
        "div",
        { class: "stats" },
        stat("Old", summary.base_shown, undefined, { ...summary, total: summary.base_shown }),
        stat("Change", summary.shown, summary.base_shown, summary, summary.shown_noise),
      ),
    );
  setChildren(
    element,
    compared,
    findings.length > 0 &&
      section(
        "Findings",
        ...findings.slice(0, FINDINGS_IN_SIGHT).map((finding) => findingButton(finding, profile)),
        more > 0 && button(`and ${more} more`, () => set({ view: "findings" }), { class: "place" }),
      ),
    categorised && section("Categories", ...categoryList(summary)),
    hottest.length > 0 &&
      section(
        profile.diff ? "Largest changes in self" : "Hottest by self",
        ...frameList(hottest, top, top.total),
      ),
  );
}

/** Whether these answers are not yet on screen. @param {unknown[]} answers */
function areNew(...answers) {
  const same = answers.every((answer, i) => answer === drawn[i]);
  drawn = answers;
  return !same;
}

/** @param {ProfileInfo} profile */
export async function update(profile) {
  const key = get("function");
  const peek = await askSelection();
  if (key !== get("function")) return;
  if (peek?.row) return areNew(peek) ? drawFunction(peek) : undefined;
  const [summary, top, explained] = await Promise.all([
    ask("summary"),
    ask("top", { limit: 15 }, "hottest"),
    areOffered(profile) ? askFindings() : null,
  ]);
  if (key === get("function") && areNew(top, explained))
    drawOverview(summary, top, explained?.findings ?? [], profile);
}
