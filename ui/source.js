// A function's source beside its machine code, with the cost of each line and instruction.

import { ask } from "./api.js";
import { emptyState, h, icon, picker, setChildren } from "./dom.js";
import { amount, basename, captionOf, change } from "./format.js";
import { frameName } from "./frames.js";
import { codeRows, loopNote, pairedRows, sourceRows } from "./source_rows.js";
import { get, isSnapshot, set } from "./state.js";
import { nothingToShow } from "./table.js";

/** @import {Frame, ProfileInfo, Source, SourceSide, Top} from "./types.js" */
/** @import {Child} from "./dom.js" */

export const element = h("div", { class: "source", tabindex: 0 });
export const tools = h("div", { class: "tools source-picker" });

const OFFERED_FUNCTIONS = 25;

/** @type {Source | null} */
let drawn = null;
let drawnLine = "";

/** @param {string} kind @param {HTMLElement[]} headings @param {HTMLElement[]} rows
 * @param {Child[]} notes */
function pane(kind, headings, rows, ...notes) {
  const body = h("tbody");
  for (const row of rows) body.append(row);
  return h(
    "div",
    { class: `pane ${kind}` },
    notes.some(Boolean) && h("div", { class: "pane-notes" }, ...notes),
    h(
      "div",
      { class: "scroller" },
      h("table", { class: "table code" }, h("thead", {}, h("tr", {}, ...headings)), body),
    ),
  );
}

/** @param {SourceSide} side @param {string} prefix */
function problemsOf({ source_problem, doubt }, prefix = "") {
  return [
    source_problem && h("p", { class: "pane-note" }, prefix, source_problem),
    doubt && h("p", { class: "warning" }, icon("warning"), prefix, doubt),
  ];
}

/** @param {Source} source @param {Frame} frame */
function panesOf(source, frame) {
  const number = (/** @type {string} */ label) => h("th", { class: "number" }, label);
  const title = (/** @type {string} */ file, /** @type {number} */ colspan) =>
    h(
      "th",
      { colspan },
      h("b", {}, frameName(frame)),
      h("span", { class: "aside", title: file }, basename(file)),
    );
  const { base } = source;
  if (base) {
    const headings = [
      number("Old"),
      title(base.file, 2),
      number("Change"),
      number("New"),
      title(source.file, 2),
    ];
    return [
      pane(
        "lines paired",
        headings,
        pairedRows(source, base),
        ...problemsOf(base, "Old: "),
        ...problemsOf(source, "New: "),
      ),
    ];
  }
  const costs = () => [number("Self"), number("Total")];
  const causes = h("th", {}, source.lines.some((line) => line.causes.length) && "Cause");
  const loops = source.loops.map((loop) => loopNote(loop, source));
  const lines = (/** @type {Child[]} */ notes) =>
    pane(
      "lines",
      [...costs(), causes, title(source.file, 2)],
      sourceRows(source),
      ...problemsOf(source),
      ...notes,
    );
  if (isSnapshot) return [lines(loops)];
  const problem =
    source.code_problem && h("p", { class: "pane-note capital" }, source.code_problem);
  return [
    lines([]),
    pane(
      "instructions",
      [...costs(), h("th", { colspan: 3 }, "Assembly")],
      codeRows(source),
      ...loops,
      problem,
    ),
  ];
}

/** @param {Element | null | undefined} row */
function reveal(row) {
  const scroller = row?.closest(".scroller");
  if (row instanceof HTMLElement && scroller)
    scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2.5;
}

/** Marks a line and its instructions. @param {string} kind @param {string | undefined} line */
function link(kind, line) {
  for (const row of element.querySelectorAll(`.${kind}`)) row.classList.remove(kind);
  const rows = line ? [...element.querySelectorAll(`[data-line="${Number(line)}"]`)] : [];
  for (const row of rows) row.classList.add(kind);
  return rows;
}

/** @param {Element | null} row */
function pick(row) {
  if (!(row instanceof HTMLElement)) return;
  const cost = (/** @type {Element} */ of) =>
    Math.abs(Number(of.children[1].getAttribute("data-value")));
  const across = link("picked", row.dataset.line).filter(
    (other) => other.parentNode !== row.parentNode,
  );
  row.classList.add("picked");
  reveal(across.sort((a, b) => cost(b) - cost(a))[0]);
}

/** @param {Event} event */
const rowOf = ({ target }) => /** @type {Element} */ (target).closest("tr");
element.addEventListener("click", (event) => pick(rowOf(event)));
element.addEventListener("mouseover", (event) => link("linked", rowOf(event)?.dataset.line));
element.addEventListener("mouseleave", () => link("linked", undefined));
element.addEventListener("keydown", (event) => {
  const current = element.querySelector(".lines .picked");
  const next = { ArrowDown: current?.nextElementSibling, ArrowUp: current?.previousElementSibling }[
    event.key
  ];
  if (!next) return;
  event.preventDefault();
  pick(next);
  next.scrollIntoView({ block: "nearest" });
});

/** Offers the hottest functions, and the one on screen. @param {Source} source @param {Top} top */
function drawPicker({ row, unit }, top) {
  const rows = top.rows.filter(({ frame }) => frame.file);
  if (row && !rows.some(({ frame }) => frame.key === row.frame.key)) rows.unshift(row);
  /** @type {[string, string][]} */
  const choices = rows.map(({ frame, flat, base_flat }) => [
    frame.key,
    `${captionOf(frame)} · ${base_flat === undefined ? amount(flat, unit) : change(flat - base_flat, unit)}`,
  ]);
  if (!row) choices.unshift(["", ""]);
  const next = picker("Function", choices, row?.frame.key ?? "", (key) =>
    set({ function: key, line: "" }),
  );
  // Replacing the list would close it, or take the keyboard from it.
  const select = tools.querySelector("select");
  if (select !== document.activeElement || select?.value !== row?.frame.key)
    setChildren(tools, next);
}

/** @param {ProfileInfo} profile @param {boolean} entered */
export async function update(profile, entered) {
  /** @type {[Source, Top]} */
  const [source, hottestFunctions] = await Promise.all([
    ask("source", { function: get("function"), search: get("search"), assembly: 1 }),
    ask("top", { limit: OFFERED_FUNCTIONS, search: get("search") }, "offered"),
  ]);
  if (source === drawn && drawnLine === get("line") && !entered) return;
  drawPicker(source, hottestFunctions);
  const same =
    !entered && drawn?.row?.frame.key === source.row?.frame.key && drawnLine === get("line");
  const scrollers = () => [...element.querySelectorAll(".scroller")];
  const scrolled = scrollers().map(({ scrollTop }) => scrollTop);
  [drawn, drawnLine] = [source, get("line")];
  if (!source.row) {
    const absent = emptyState(
      "The selected function has no samples here",
      "Select another, or remove a filter.",
    );
    return setChildren(element, get("function") ? absent : nothingToShow(profile));
  }
  const { frame } = source.row;
  setChildren(element, ...panesOf(source, frame));
  const line = Number(get("line")) || (frame.caption && frame.line);
  const wanted =
    (line ? element.querySelector(`.lines [data-line="${line}"]`) : null) ??
    element.querySelector(".lines [data-hottest]");
  reveal(wanted);
  reveal(element.querySelector(".instructions [data-hottest]"));
  pick(wanted);
  if (same) for (const [i, scroller] of scrollers().entries()) scroller.scrollTop = scrolled[i];
}
