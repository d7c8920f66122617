// What the tables share: cells, the selection's highlight, and the keyboard.

import { button, clamp, emptyState, h, styled } from "./dom.js";
import { amount, change, growth, percent } from "./format.js";
import { categoryColour, categoryLabel, compareCategories } from "./palette.js";
import { CHIP_FILTERS, get, isSnapshot, set } from "./state.js";

/** @import {ProfileInfo, Share, Totals} from "./types.js" */

export function clearFilters() {
  set(Object.fromEntries([...CHIP_FILTERS, "zoom", "window", "finding"].map((name) => [name, ""])));
}

export function noMatch() {
  return emptyState("Nothing here matches the search");
}

/** @param {ProfileInfo} profile */
export function nothingToShow(profile) {
  if (!isSnapshot && CHIP_FILTERS.some(get))
    return emptyState("The filters keep no samples", button("Clear the filters", clearFilters));
  return emptyState("This metric has no samples", profile.warnings.join(" "));
}

/** A figure and its percentage, over a bar. @param {number} value @param {Totals} totals */
export function valueCells(value, { unit, total }) {
  const share = clamp(Math.abs(value) / (total || 1), 0, 1);
  const quiet = value === 0 ? " zero" : "";
  return [
    h("td", { class: `number${quiet}`, "data-value": value }, amount(value, unit)),
    styled(h("td", { class: `number share${quiet}` }, value !== 0 && percent(value, total)), {
      "--share": `${100 * share}%`,
    }),
  ];
}

/** @param {number} difference @param {string} unit @param {boolean} [noise] */
export function changeText(difference, unit, noise) {
  const direction = !difference ? "zero" : noise ? "noise" : difference > 0 ? "more" : "less";
  const title = direction === "noise" && "Sampling alone could give this change";
  return h("span", { class: direction, title, "data-value": difference }, change(difference, unit));
}

/** How much it grew, or that the change is noise.
 * @param {number} now @param {number} before @param {boolean} [noise] */
export function growthText(now, before, noise) {
  return noise && now !== before ? "noise" : growth(now, before);
}

/** The cells of a value, or of its change where it has a base.
 * @param {number} now @param {number | undefined} before @param {boolean | undefined} noise
 * @param {Totals} totals */
export function costCells(now, before, noise, totals) {
  if (before === undefined) return valueCells(now, totals);
  const { unit } = totals;
  return [
    h("td", { class: "number" }, changeText(now - before, unit, noise)),
    h("td", { class: "number muted" }, growthText(now, before, noise)),
    h("td", { class: "number muted" }, `${amount(before, unit)} → ${amount(now, unit)}`),
  ];
}

/** Scrolls to the first row that fits, unless one is in sight.
 * @param {Element} scroller @param {string} selector */
export function revealRow(scroller, selector) {
  const { top, bottom } = scroller.getBoundingClientRect();
  const rows = [...scroller.querySelectorAll(selector)];
  const inSight = (/** @type {Element} */ row) => {
    const box = row.getBoundingClientRect();
    return box.top >= top + 20 && box.bottom <= bottom + 1;
  };
  if (!rows.some(inSight)) rows[0]?.scrollIntoView({ block: "center", inline: "nearest" });
}

/** A bar divided by category. @param {Share[]} shares @param {number} whole */
export function stackedBar(shares, whole) {
  const sorted = [...shares].sort((a, b) => compareCategories(a.name, b.name));
  const parts = sorted.map(({ name, value }) =>
    styled(h("i", { title: categoryLabel(name) }), {
      width: `${(100 * value) / (whole || 1)}%`,
      background: categoryColour(name),
    }),
  );
  return h("div", { class: "stacked" }, ...parts);
}

/** @param {Element} container */
export function markSelection(container) {
  const key = get("function");
  for (const row of container.querySelectorAll("[data-key]"))
    row.classList.toggle("selected", row.getAttribute("data-key") === key);
}

/**
 * A scrolling area in which the arrow keys move through the rows that stand for frames.
 * @param {string} label
 * @param {(key: string, row: HTMLElement) => boolean} [onKey] true when it used the key
 */
export function rowScroller(label, onKey) {
  const scroller = h("div", { class: "scroller", tabindex: 0, role: "group", "aria-label": label });
  const allRows = () => /** @type {HTMLElement[]} */ ([...scroller.querySelectorAll("[data-key]")]);
  let cursor = -1;
  scroller.addEventListener(
    "click",
    ({ target }) => {
      const at = allRows().findIndex((row) => row.contains(/** @type {Node} */ (target)));
      if (at >= 0) cursor = at;
    },
    true,
  );
  scroller.addEventListener("keydown", (event) => {
    if (event.target !== scroller || event.altKey || event.metaKey || event.ctrlKey) return;
    const rows = allRows();
    if (!rows[cursor]?.classList.contains("selected"))
      cursor = rows.findIndex((row) => row.classList.contains("selected"));
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 15, PageUp: -15 }[event.key];
    if (step && rows.length) {
      const row = rows[clamp(cursor + step, 0, rows.length - 1)];
      row.click();
      row.scrollIntoView({ block: "nearest" });
    } else if (cursor < 0) return;
    else if (event.key === "Enter") rows[cursor].dispatchEvent(new Event("open"));
    else if (!onKey?.(event.key, rows[cursor])) return;
    event.preventDefault();
  });
  return scroller;
}
