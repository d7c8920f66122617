// The table of functions, which in a comparison ranks them by change.

import { ask } from "./api.js";
import { button, h, setChildren } from "./dom.js";
import { amount, plural } from "./format.js";
import { frameName, frameProps, sourceLink } from "./frames.js";
import { get, set } from "./state.js";
import {
  costCells,
  markSelection,
  noMatch,
  nothingToShow,
  revealRow,
  rowScroller,
} from "./table.js";

/** @import {Peek, ProfileInfo, Top, TopRow} from "./types.js" */

const PAGE = 200;

export const element = rowScroller("Functions");
export const tools = h("div", { class: "tools muted" });

/** @type {Top | null} */
let drawn = null;
let limit = PAGE;
let drawnOrder = "";
/** The selection that was last brought into sight. */
let revealed = "";

/** @param {string} label @param {string} sort @param {number} colspan @param {string} kind */
function heading(label, sort, colspan, kind) {
  const order = colspan === 1 ? "ascending" : "descending";
  const props = { colspan, class: kind, "aria-sort": (get("sort") || "flat") === sort && order };
  const choose = () => set({ sort: sort === "flat" ? "" : sort }, { minor: true });
  return h("th", props, button(label, choose, { class: "sorter" }));
}

/** @param {Top["ratios"][number]} ratio */
function ratioHeading({ metric }) {
  const [label, meaning] =
    metric === "cycles"
      ? ["IPC", "Instructions per cycle"]
      : [`${metric}/ki`, `${metric} per thousand instructions`];
  const basis = get("sort") === "cum" ? "total" : "self";
  const title = `${meaning}, of ${basis}; blank where there are too few samples`;
  return h("th", { class: "number", title }, label);
}

/** @param {TopRow} row @param {Top} top */
function ratioCells(row, top) {
  const values = get("sort") === "cum" ? row.cum_ratios : row.flat_ratios;
  return top.ratios.map(({ scaled }, index) => {
    const text = values?.[index]?.toFixed(2);
    return h("td", { class: "number" }, text ? `${scaled ? "~" : ""}${text}` : "");
  });
}

/** @param {TopRow} row @param {Top} top */
function tableRow(row, top) {
  const { frame } = row;
  const cells = /** @type {const} */ (["flat", "cum"]).flatMap((kind) => {
    const figures = costCells(row[kind], row[`base_${kind}`], row[`${kind}_noise`], top);
    const margin = row[`${kind}_margin`];
    if (margin) figures[1].title = `A change within ${amount(margin, top.unit)} is noise`;
    return figures;
  });
  return h(
    "tr",
    frameProps(frame),
    ...cells,
    ...ratioCells(row, top),
    h("td", { class: "grow" }, frameName(frame)),
    h("td", { class: "where" }, sourceLink(frame)),
  );
}

/** @param {Top} top @param {ProfileInfo} profile */
function table(top, profile) {
  const span = profile.diff ? 3 : 2;
  const headings = [
    heading(profile.diff ? "Change in self" : "Self", "flat", span, "number"),
    heading(profile.diff ? "Change in total" : "Total", "cum", span, "number"),
    ...top.ratios.map(ratioHeading),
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

/** @param {Top} top @param {ProfileInfo} profile */
function draw(top, profile) {
  tools.textContent = plural(top.count, get("granularity") ? "row" : "function");
  const showMore = () => {
    limit *= 4;
    dispatchEvent(new Event("refresh"));
  };
  const more =
    top.count > top.rows.length && h("p", { class: "more-rows" }, button("Show more", showMore));
  if (top.count) setChildren(element, table(top, profile), more);
  else setChildren(element, get("search") ? noMatch() : nothingToShow(profile));
}

/** Adds the selection's row if it lies beyond those that were sent, and scrolls to it.
 * @param {Top} top */
async function revealSelection(top) {
  if (!get("function")) return;
  if (!element.querySelector(".selected") && !get("search")) {
    /** @type {Peek} */
    const { row } = await ask("peek", { function: get("function") });
    if (top !== drawn) return;
    element.querySelector(".extra")?.remove();
    if (row && !top.rows.some(({ frame }) => frame.key === row.frame.key))
      element.querySelector("tbody")?.appendChild(tableRow(row, top)).classList.add("extra");
    markSelection(element);
  }
  if (revealed !== get("function")) revealRow(element, ".selected");
}

/** @param {ProfileInfo} profile @param {boolean} entered */
export async function update(profile, entered) {
  markSelection(element);
  if (entered) revealed = "";
  /** @type {Top} */
  const top = await ask("top", { sort: get("sort"), search: get("search"), limit });
  if (top !== drawn) draw(top, profile);
  drawn = top;
  markSelection(element);
  const order = `${get("sort")} ${get("search")}`;
  if (order !== drawnOrder) element.scrollTop = 0;
  drawnOrder = order;
  await revealSelection(top);
  revealed = get("function");
}
