// Lists by cost: what was compiled, loaded, allocated and called dynamically, and where tasks wait.

import { ask } from "./api.js";
import { card, emptyState, h, setChildren, styled } from "./dom.js";
import { amount, percent, tagFilter } from "./format.js";
import { showLine } from "./frames.js";
import { categoryColour, categoryLabel, legendItem } from "./palette.js";
import { add, get, isSnapshot } from "./state.js";
import { noMatch } from "./table.js";

/** @import {List, ListRow, Lists} from "./types.js" */

/** @type {Record<string, string>} */
const TITLES = {
  compiling: "Compiled methods",
  package: "Loaded packages",
  tasks: "Parked tasks, by where they wait",
  type: "Allocated types",
  callee: "Dynamic calls",
};

export const element = h("div", { class: "scroller summary lists", tabindex: 0 });

/** @type {Lists | null} */
let drawn = null;

/** A click shows a wait's line, and keeps the samples of any other row.
 * @param {List} list @param {ListRow} row */
function entry({ name: kind, unit, total, rows }, { name, value, category, detail, key, line }) {
  const isWait = category !== undefined;
  const onclick = () =>
    isWait ? showLine(key ?? "", line ?? 0) : add("tag", tagFilter(kind, name));
  const cause = `${categoryLabel(category ?? "")}${detail ? ` (${detail})` : ""}`;
  return styled(
    h(
      "button",
      { class: "entry", title: name, disabled: isWait ? !key : isSnapshot, onclick },
      h("span", { class: get("search") ? "name matched" : "name" }, name),
      isWait && legendItem(categoryColour(category), cause),
      h("span", { "data-value": value }, amount(value, unit)),
      h("span", { class: "muted" }, percent(value, total)),
    ),
    { "--share": `${(100 * value) / rows[0].value}%` },
  );
}

/** @param {List} list */
function listCard(list) {
  const { name, rows, count, sum, unit, total, metric } = list;
  const part = rows.length < count ? `The first ${rows.length} of ` : "";
  return card(
    TITLES[name],
    h(
      "p",
      { class: "muted" },
      `${part}${amount(count, "count")} in all: ${amount(sum, unit)}, ${percent(sum, total)} of ${metric}`,
    ),
    h("div", { class: "list-rows" }, ...rows.map((row) => entry(list, row))),
  );
}

export async function update() {
  /** @type {Lists} */
  const answer = await ask("lists", { search: get("search") });
  if (answer === drawn) return;
  drawn = answer;
  const cards = answer.lists.filter(({ count }) => count > 0).map(listCard);
  const none = get("search")
    ? noMatch()
    : emptyState(
        "Nothing to list",
        "No sample here names a compiled method, a package, a type or a parked task.",
      );
  const columns = [0, 1].map((side) => cards.filter((_, i) => i % 2 === side));
  setChildren(
    element,
    !cards.length && none,
    ...columns.map((column) => column.length > 0 && h("div", { class: "column" }, ...column)),
  );
}
