// The search box. Every view gets the same text, and this tells what it finds.

import { ask } from "./api.js";
import { debounced, h, icon, setChildren } from "./dom.js";
import { amount, percent, plural } from "./format.js";
import { focusView } from "./keys.js";
import { get, getAll, isSnapshot, set } from "./state.js";

/** @import {Search} from "./types.js" */

export const input = h("input", {
  type: "search",
  placeholder: "Search",
  "aria-label": "Search",
  spellcheck: "false",
});
const found = h("span", { class: "matched-share", role: "status" });
export const element = h(
  "div",
  { class: "tools" },
  found,
  h("label", { class: "search" }, icon("search"), input),
);

/** The search that the box itself last made. Any other came with Back or a link. */
let typed = "";

/** @param {string} text @param {Record<string, string[]>} filter */
function searchFor(text, filter = {}) {
  typed = text;
  // The source view shows the best match only while no function is selected.
  const leaves = text && text !== get("search") && get("view") === "source";
  const opened = text !== get("search") && { "toggle-found": "", "toggle-up-found": "" };
  set(
    { search: text, ...opened, ...(leaves && { function: "", line: "" }), ...filter },
    { minor: Object.keys(filter).length === 0 },
  );
}

export function followState() {
  if (get("search") !== typed) input.value = typed = get("search");
}

export async function update() {
  if (!get("search")) return setChildren(found);
  /** @type {Search} */
  const answer = await ask("search", { search: get("search") });
  const { count, matched, base_matched, unit, total } = answer;
  const value = `${answer.at_least ? "at least " : ""}${amount(matched, unit)}`;
  const before = base_matched === undefined ? "" : `${amount(base_matched, unit)} → `;
  found.title = answer.is_regex ? "No name holds this text, so it is a regular expression" : "";
  setChildren(
    found,
    h("span", { "data-count": count }, count ? plural(count, "match") : "No match"),
    answer.is_regex && h("span", { class: "badge" }, "regex"),
    count > 0 &&
      h("span", { "data-value": matched }, ` · ${before}${value} · ${percent(matched, total)}`),
  );
}

/** Turns the search into a filter that keeps just the stacks that it matched. */
async function keepMatches() {
  const text = input.value.trim();
  /** @type {Search} */
  const { count, is_regex } = await ask("search", { search: text }, "keep");
  if (!count) return;
  const name = is_regex ? "match-regex" : "match";
  input.value = "";
  focusView();
  searchFor("", { [name]: [...new Set([...getAll(name), text])] });
}

input.addEventListener(
  "input",
  debounced(() => searchFor(input.value.trim()), 80),
);
input.addEventListener("keydown", ({ key }) => {
  // A failure is that of the view too, which reports it.
  if (key === "Enter" && !isSnapshot) keepMatches().catch(() => {});
  if (key !== "Escape") return;
  input.value = "";
  focusView();
  searchFor("");
});
