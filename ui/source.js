// A function's source beside its machine code, with the cost of each line and instruction.

import { ask } from "./api.js";
import { emptyState, h, picker, setChildren, styled } from "./dom.js";
import { amount, basename, percent, place } from "./format.js";
import { get, isSnapshot, set } from "./state.js";
import { highlight } from "./syntax.js";
import { nothingToShow } from "./table.js";

/** @import {Instruction, ProfileInfo, Source, SourceLine, Top} from "./types.js" */
/** @import {Child} from "./dom.js" */

export const element = h("div", { class: "source" });
export const tools = h("div", { class: "tools source-picker" });

const OFFERED_FUNCTIONS = 25;

/** @type {Source | null} */
let drawn = null;

/** @param {{flat: number, cum: number}} cost @param {Source} source @param {number} most */
function costCells({ flat, cum }, { unit, total }, most) {
  return [flat, cum].map((value) => {
    const title = value !== 0 && `${percent(value, total)} of the profile`;
    const cell = h(
      "td",
      { class: "number heat", title, "data-value": value },
      value !== 0 && amount(value, unit),
    );
    return value ? styled(cell, { "--heat": 0.1 + 0.9 * Math.abs(value / most) }) : cell;
  });
}

/** @param {{cum: number}[]} rows */
function largest(rows) {
  return rows.reduce((most, { cum }) => Math.max(most, Math.abs(cum)), 0);
}

/** @param {SourceLine[]} lines @param {Source} source */
function sourceRows(lines, source) {
  const most = largest(lines);
  const file = source.row?.frame.file ?? "";
  return lines.map((line, index) => {
    const gap = index > 0 && lines[index - 1].line !== line.line - 1;
    const props = {
      "data-line": line.line,
      "data-hottest": most > 0 && Math.abs(line.cum) === most,
      class: gap && "gap",
    };
    return h(
      "tr",
      props,
      ...costCells(line, source, most),
      h("td", { class: "number muted gutter" }, String(line.line || "?")),
      h("td", { class: "text" }, ...highlight(line.text ?? "", file)),
    );
  });
}

/** @param {Instruction} instruction @param {Source} source @param {number} most @param {boolean} placed */
function instructionRow(instruction, source, most, placed) {
  const { text, gap, file, line, own_line, cum, address } = instruction;
  const [mnemonic, ...operands] = text.split(" ");
  const props = {
    class: gap && "gap",
    "data-line": own_line || undefined,
    "data-hottest": most > 0 && Math.abs(cum) === most,
  };
  return h(
    "tr",
    props,
    ...costCells(instruction, source, most),
    h("td", { class: "number muted gutter", title: address }, address.slice(2).slice(-5)),
    h(
      "td",
      { class: "text" },
      h("span", { class: "keyword" }, mnemonic.padEnd(8)),
      ` ${operands.join(" ").trim()}`,
    ),
    h(
      "td",
      { class: "number muted origin", title: file },
      placed && line > 0 && `${basename(file)}:${line}`,
    ),
  );
}

/** @param {Source} source */
function codeRows(source) {
  const most = largest(source.instructions);
  return source.instructions.map((instruction, index) => {
    const before = source.instructions[index - 1];
    const placed = before?.line !== instruction.line || before.file !== instruction.file;
    return instructionRow(instruction, source, most, placed);
  });
}

/** @param {string} kind @param {Child[]} title @param {HTMLElement[]} rows @param {string} problem */
function pane(kind, title, rows, problem) {
  const body = h("tbody");
  for (const row of rows) body.append(row);
  const head = h(
    "tr",
    {},
    h("th", { class: "number" }, "Self"),
    h("th", { class: "number" }, "Total"),
    h("th", { colspan: 3 }, ...title),
  );
  return h(
    "div",
    { class: `scroller pane ${kind}`, tabindex: 0 },
    h("table", { class: "table code" }, h("thead", {}, head), body),
    problem && h("p", { class: "pane-note" }, problem),
  );
}

/** @param {Element | null | undefined} row */
function reveal(row) {
  const scroller = row?.closest(".pane");
  if (row instanceof HTMLElement && scroller)
    scroller.scrollTop = row.offsetTop - scroller.clientHeight / 2.5;
}

/** Marks a line and its instructions. @param {string} kind @param {string | undefined} line */
function link(kind, line) {
  for (const row of element.querySelectorAll(`.${kind}`)) row.classList.remove(kind);
  const rows = line ? [...element.querySelectorAll(`[data-line="${line}"]`)] : [];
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
  reveal(across.sort((a, b) => cost(b) - cost(a))[0]);
}

/** @param {Event} event */
const rowOf = ({ target }) => /** @type {Element} */ (target).closest("tr");
element.addEventListener("click", (event) => pick(rowOf(event)));
element.addEventListener("mouseover", (event) => link("linked", rowOf(event)?.dataset.line));
element.addEventListener("mouseleave", () => link("linked", undefined));
element.addEventListener("keydown", (event) => {
  const current = /** @type {Element} */ (event.target).querySelector(".lines .picked");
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
  const choices = rows.map(({ frame, flat }) => [
    frame.key,
    `${frame.name} · ${amount(flat, unit)}`,
  ]);
  if (!row) choices.unshift(["", ""]);
  const next = picker("Function", choices, row?.frame.key ?? "", (key) => set({ function: key }));
  // Replacing the list would close it, or take the keyboard from it.
  const select = tools.querySelector("select");
  if (select !== document.activeElement || select?.value !== row?.frame.key)
    setChildren(tools, next);
}

/** @param {ProfileInfo} profile */
export async function update(profile) {
  /** @type {[Source, Top]} */
  const [source, hottestFunctions] = await Promise.all([
    ask("source", { function: get("function"), assembly: 1 }),
    ask("top", { limit: OFFERED_FUNCTIONS }, "offered"),
  ]);
  if (source === drawn) return;
  drawPicker(source, hottestFunctions);
  const same = drawn?.row?.frame.key === source.row?.frame.key;
  const scrolled = [...element.children].map(({ scrollTop }) => scrollTop);
  drawn = source;
  if (!source.row) {
    const absent = emptyState(
      "The selected function has no samples here",
      "Select another, or remove a filter.",
    );
    return setChildren(element, get("function") ? absent : nothingToShow(profile));
  }
  const { frame } = source.row;
  const title = [
    h("b", {}, frame.name),
    h("span", { class: "aside", title: place(frame) }, basename(frame.file)),
  ];
  setChildren(
    element,
    pane("lines", title, sourceRows(source.lines, source), source.source_problem),
    !isSnapshot && pane("instructions", ["Assembly"], codeRows(source), source.code_problem),
  );
  const hottest = element.querySelector(".lines [data-hottest]");
  reveal(hottest);
  reveal(element.querySelector(".instructions [data-hottest]"));
  pick(hottest);
  if (same) for (const [index, top] of scrolled.entries()) element.children[index].scrollTop = top;
}
