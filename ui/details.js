// The side panel: the selected function with its callers and callees, or else an overview.

import { ask } from "./api.js";
import { button, h, iconButton, setChildren, styled } from "./dom.js";
import { amount, growth, percent, place, tagFilter } from "./format.js";
import { actionsFor, frameName, frameProps } from "./frames.js";
import { categoryColour, categoryLabel, swatch } from "./palette.js";
import { get, isSnapshot, set, toggled } from "./state.js";
import { changeText, stackedBar } from "./table.js";

/** @import {Frame, Neighbour, Peek, ProfileInfo, Summary, Top, Totals} from "./types.js" */
/** @import {Child} from "./dom.js" */

export const element = h("aside", { class: "details", "aria-label": "Details" });

/** @type {Frame | null} the selected frame, once the server has described it */
let selected = null;
/** @type {unknown} */
let drawn = null;

export async function selectedFrame() {
  if (selected?.key === get("function")) return selected;
  /** @type {Peek | null} */
  const peek = get("function") ? await ask("peek", { function: get("function") }) : null;
  return peek?.row?.frame ?? null;
}

/** @param {string} title @param {Child[]} content */
function section(title, ...content) {
  return h("section", { "aria-label": title }, h("h3", {}, title), ...content);
}

/** @param {Neighbour[]} entries @param {Totals} totals @param {number} whole */
function frameList(entries, { unit, base_shown }, whole) {
  return entries.map(({ frame, value }) => {
    const figures =
      base_shown === undefined
        ? [
            h("span", { "data-value": value }, amount(value, unit)),
            h("span", { class: "muted" }, percent(value, whole)),
          ]
        : [changeText(value, unit)];
    const entry = h(
      "button",
      { class: "entry", ...frameProps(frame) },
      frameName(frame),
      ...figures,
    );
    return styled(entry, {
      "--share": `${Math.min(100, (100 * Math.abs(value)) / (whole || 1))}%`,
    });
  });
}

/** Each category's share. A click keeps only that category. @param {Summary} summary */
export function categoryList({ categories, unit, total, shown }) {
  const entries = categories.map(({ name, value }) => {
    const onclick = () => set({ tag: toggled("tag", tagFilter("category", name)) });
    return h(
      "button",
      { class: "entry", disabled: isSnapshot || !name, "data-category": name, onclick },
      h("span", { class: "name" }, swatch(categoryColour(name)), categoryLabel(name)),
      h("span", { "data-value": value }, amount(value, unit)),
      h("span", { class: "muted" }, percent(value, total)),
    );
  });
  return [stackedBar(categories, shown), ...entries];
}

/** @param {string} label @param {number} value @param {number | undefined} base @param {Totals} totals */
function stat(label, value, base, { unit, total }) {
  return h(
    "div",
    { class: "stat" },
    h("span", { class: "muted" }, label),
    h("b", {}, base === undefined ? amount(value, unit) : changeText(value - base, unit)),
    h("span", { class: "muted" }, base === undefined ? percent(value, total) : growth(value, base)),
  );
}

/** @param {Peek} peek */
function drawFunction(peek) {
  if (!peek.row) return;
  const { frame, flat, cum, base_flat, base_cum } = peek.row;
  const actions = actionsFor(frame).map(({ short, label, key, run }) =>
    button(short, run, { title: `${label} (${key})` }),
  );
  const whole = Math.abs(cum - (base_cum ?? 0));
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
        h("h2", {}, frame.name),
        iconButton("close", "Clear the selection", () => set({ function: "" }, { minor: true })),
      ),
      frame.file && h("div", { class: "details-place" }, place(frame)),
      h(
        "div",
        { class: "stats" },
        stat("Self", flat, base_flat, peek),
        stat("Total", cum, base_cum, peek),
      ),
      h("div", { class: "actions" }, ...actions),
    ),
    neighbours("Callers", peek.callers),
    neighbours("Callees", peek.callees),
  );
}

/** @param {Summary} summary @param {Top} top @param {ProfileInfo} profile */
function drawOverview(summary, top, profile) {
  const hottest = top.rows
    .map(({ frame, flat, base_flat }) => ({ frame, value: flat - (base_flat ?? 0) }))
    .filter(({ value }) => value !== 0);
  const categorised = !profile.diff && summary.categories.some(({ name }) => name);
  const compared =
    summary.base_shown !== undefined &&
    section(
      "In all",
      h(
        "div",
        { class: "stats" },
        stat("Old", summary.base_shown, undefined, { ...summary, total: summary.base_shown }),
        stat("Change", summary.shown, summary.base_shown, summary),
      ),
    );
  setChildren(
    element,
    compared,
    categorised && section("Categories", ...categoryList(summary)),
    hottest.length > 0 &&
      section(
        profile.diff ? "Largest changes in self" : "Hottest by self",
        ...frameList(hottest, top, top.total),
      ),
  );
}

/** @param {ProfileInfo} profile */
export async function update(profile) {
  const key = get("function");
  /** @type {Peek | null} */
  const peek = key ? await ask("peek", { function: key }) : null;
  if (key !== get("function")) return;
  selected = peek?.row?.frame ?? null;
  if (peek?.row) {
    if (peek !== drawn) drawFunction(peek);
    drawn = peek;
    return;
  }
  const [summary, top] = await Promise.all([ask("summary"), ask("top", { limit: 15 }, "hottest")]);
  if (key !== get("function") || top === drawn) return;
  drawOverview(summary, top, profile);
  drawn = top;
}
