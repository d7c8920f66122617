// The table of functions, which in a comparison ranks them by change.

import { ask } from "./api.js";
import { button, emptyState, h, setChildren } from "./dom.js";
import { amount, growth, plural } from "./format.js";
import { frameName, frameProps, sourceLink } from "./frames.js";
import { get, set } from "./state.js";
import { changeText, markSelection, nothingToShow, rowScroller, valueCells } from "./table.js";

/** @import {ProfileInfo, Top, TopRow} from "./types.js" */

const PAGE = 200;

export const element = rowScroller("Functions");
export const tools = h("div", { class: "tools muted" });

/** @type {Top | null} */
let drawn = null;
let limit = PAGE;

/** @param {string} label @param {string} sort @param {number} colspan @param {string} kind */
function heading(label, sort, colspan, kind) {
  const order = colspan === 1 ? "ascending" : "descending";
  const props = { colspan, class: kind, "aria-sort": (get("sort") || "flat") === sort && order };
  const choose = () => set({ sort: sort === "flat" ? "" : sort }, { minor: true });
  return h("th", props, button(label, choose, { class: "sorter" }));
}

/** @param {number} now @param {number} before @param {string} unit */
function changeCells(now, before, unit) {
  return [
    h("td", { class: "number" }, changeText(now - before, unit)),
    h("td", { class: "number muted" }, before && !now ? "gone" : growth(now, before)),
    h("td", { class: "number muted" }, `${amount(before, unit)} → ${amount(now, unit)}`),
  ];
}

/** @param {TopRow} row @param {Top} top */
function tableRow({ frame, flat, cum, base_flat, base_cum }, top) {
  const cells =
    base_flat === undefined || base_cum === undefined
      ? [...valueCells(flat, top), ...valueCells(cum, top)]
      : [...changeCells(flat, base_flat, top.unit), ...changeCells(cum, base_cum, top.unit)];
  return h(
    "tr",
    frameProps(frame),
    ...cells,
    h("td", { class: "grow" }, frameName({ ...frame, matched: false })),
    h("td", { class: "where" }, sourceLink(frame)),
  );
}

/** @param {Top} top @param {ProfileInfo} profile */
function table(top, profile) {
  const span = profile.diff ? 3 : 2;
  const headings = [
    heading(profile.diff ? "Change in self" : "Self", "flat", span, "number"),
    heading(profile.diff ? "Change in total" : "Total", "cum", span, "number"),
    heading("Function", "name", 1, "grow"),
    heading("Location", "file", 1, "where"),
  ];
  return h(
    "table",
    { class: profile.diff ? "table top changes" : "table top" },
    h("thead", {}, h("tr", {}, ...headings)),
    h("tbody", {}, ...top.rows.map((row) => tableRow(row, top))),
  );
}

/** @param {ProfileInfo} profile */
export async function update(profile) {
  markSelection(element);
  /** @type {Top} */
  const top = await ask("top", { sort: get("sort"), search: get("search"), limit });
  if (top === drawn) return;
  drawn = top;
  tools.textContent = plural(top.count, get("granularity") ? "row" : "function");
  const showMore = () => {
    limit *= 4;
    dispatchEvent(new Event("refresh"));
  };
  const more =
    top.count > top.rows.length && h("p", { class: "more-rows" }, button("Show more", showMore));
  if (top.count) setChildren(element, table(top, profile), more);
  else
    setChildren(
      element,
      get("search") ? emptyState("No function matches") : nothingToShow(profile),
    );
  markSelection(element);
}
