// The call tree, top-down or bottom-up. The server sends the rows that are open.

import { ask } from "./api.js";
import { h, icon, setChildren, styled } from "./dom.js";
import { frameName, frameProps, inlinedBadge, sourceLink } from "./frames.js";
import { get, getAll, set, toggled } from "./state.js";
import { costCells, markSelection, nothingToShow, revealRow, rowScroller } from "./table.js";

/** @import {ProfileInfo, Tree, TreeRow, View} from "./types.js" */

/** @param {boolean} inverted @returns {View} */
export function treeView(inverted) {
  // A search opens other rows, so it has a list of its own of those that the user toggled.
  const stateName = () => `toggle${inverted ? "-up" : ""}${get("search") ? "-found" : ""}`;
  const toggle = (/** @type {string} */ id) =>
    set({ [stateName()]: toggled(stateName(), id) }, { minor: true });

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
    const twisty = h(
      "span",
      row.leaf ? { class: "twisty" } : { class: "twisty", onclick },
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
      ...costCells(row.value, row.base_value, row.value_noise, tree),
      ...(inverted ? [] : costCells(row.self, row.base_self, row.self_noise, tree)),
      styled(h("td", { class: "branch" }, twisty, ...content), { "--depth": depth }),
    );
  }

  const element = rowScroller(inverted ? "Bottom-up tree" : "Call tree", onKey);
  /** @type {Tree | null} */
  let drawn = null;

  /** The selection and the search that were last brought into sight. */
  let revealed = { key: "", search: "" };

  /** @param {Tree} tree @param {ProfileInfo} profile */
  function draw(tree, profile) {
    const headings = (inverted ? ["self"] : ["total", "self"]).map((label) =>
      h(
        "th",
        { colspan: profile.diff ? 3 : 2, class: "number capital" },
        profile.diff ? `Change in ${label}` : label,
      ),
    );
    const title = inverted ? "Function, then its callers" : "Function, then its callees";
    const table = h(
      "table",
      { class: profile.diff ? "table tree changes" : "table tree", role: "treegrid" },
      h("thead", {}, h("tr", {}, ...headings, h("th", {}, title))),
      h("tbody", {}, ...tree.rows.map((row) => tableRow(row, tree))),
    );
    const cut = tree.cut && h("p", { class: "more-rows" }, "Close some rows to see the rest.");
    setChildren(element, tree.rows.length ? table : nothingToShow(profile), cut);
  }

  /** @param {ProfileInfo} profile @param {boolean} entered */
  async function update(profile, entered) {
    markSelection(element);
    if (entered) revealed = { key: "", search: "" };
    const [key, search, toggles] = [get("function"), get("search"), getAll(stateName())];
    const question = { inverted: inverted ? 1 : "", toggle: toggles, search };
    /** @type {Tree} */
    const tree = await ask("tree", question, `tree ${inverted}`);
    if (tree !== drawn) draw(tree, profile);
    drawn = tree;
    markSelection(element);
    if (search && search !== revealed.search) revealRow(element, ".matched");
    else if (key && key !== revealed.key && !search) {
      /** @type {{to_toggle: string[]}} */
      const { to_toggle } = element.querySelector(".selected")
        ? { to_toggle: [] }
        : await ask("tree", { ...question, reveal: key }, "reveal");
      const kept = toggles.filter((id) => !to_toggle.includes(id));
      const added = to_toggle.filter((id) => !toggles.includes(id));
      if (to_toggle.length) return set({ [stateName()]: [...kept, ...added] }, { minor: true });
      revealRow(element, ".selected");
    }
    revealed = { key, search };
  }

  return { element, update };
}
