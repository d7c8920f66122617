// The call tree, top-down or bottom-up. The server sends the rows that are open.

import { ask } from "./api.js";
import { h, icon, setChildren, styled } from "./dom.js";
import { frameName, frameProps, inlinedBadge, sourceLink } from "./frames.js";
import { get, getAll, set, toggled } from "./state.js";
import { markSelection, nothingToShow, rowScroller, valueCells } from "./table.js";

/** @import {ProfileInfo, Tree, TreeRow, View} from "./types.js" */

/** @param {boolean} inverted @returns {View} */
export function treeView(inverted) {
  const stateName = inverted ? "toggle-up" : "toggle";
  const toggle = (/** @type {string} */ id) =>
    set({ [stateName]: toggled(stateName, id) }, { minor: true });

  /** @param {string} key @param {HTMLElement} row */
  function onKey(key, row) {
    if (key !== "ArrowRight" && key !== "ArrowLeft") return false;
    if (row.getAttribute("aria-expanded") === String(key === "ArrowLeft"))
      toggle(row.dataset.id ?? "");
    else if (key === "ArrowLeft") {
      let above = /** @type {Element | null} */ (row);
      const level = (/** @type {Element} */ of) => Number(of.getAttribute("aria-level"));
      while (above && level(above) >= level(row)) above = above.previousElementSibling;
      if (above instanceof HTMLElement) above.click();
    }
    return true;
  }

  /** @param {TreeRow} row @param {Tree} tree */
  function tableRow(row, tree) {
    const { frame, id, depth } = row;
    const onclick = () => toggle(id);
    const ondblclick = (/** @type {Event} */ event) => event.stopPropagation();
    const twisty = h(
      "span",
      row.leaf ? { class: "twisty" } : { class: "twisty", onclick, ondblclick },
      !row.leaf && icon("chevron"),
    );
    const content = frame
      ? [frameName(frame), row.inlined && inlinedBadge(), sourceLink(frame)]
      : [h("span", { class: "muted" }, "Smaller frames")];
    const props = {
      "data-id": id,
      "aria-level": depth + 1,
      "aria-expanded": !row.leaf && String(row.open),
    };
    return h(
      "tr",
      { ...props, ...(frame && frameProps(frame)) },
      ...valueCells(row.value, tree),
      ...(inverted ? [] : valueCells(row.self, tree)),
      styled(h("td", { class: "branch" }, twisty, ...content), { "--depth": depth }),
    );
  }

  const element = rowScroller(inverted ? "Bottom-up tree" : "Call tree", onKey);
  /** @type {Tree | null} */
  let drawn = null;

  /** @param {ProfileInfo} profile */
  async function update(profile) {
    markSelection(element);
    const question = {
      inverted: inverted ? 1 : "",
      toggle: getAll(stateName),
      search: get("search"),
    };
    /** @type {Tree} */
    const tree = await ask("tree", question, stateName);
    if (tree === drawn) return;
    drawn = tree;
    const headings = (inverted ? ["Self"] : ["Total", "Self"]).map((label) =>
      h("th", { colspan: 2, class: "number" }, label),
    );
    const title = inverted ? "Function, then its callers" : "Function, then its callees";
    const table = h(
      "table",
      { class: "table tree", role: "treegrid" },
      h("thead", {}, h("tr", {}, ...headings, h("th", {}, title))),
      h("tbody", {}, ...tree.rows.map((row) => tableRow(row, tree))),
    );
    const cut = tree.cut && h("p", { class: "more-rows" }, "Close some rows to see the rest.");
    setChildren(element, tree.rows.length ? table : nothingToShow(profile), cut);
    markSelection(element);
  }

  return { element, update };
}
