// The rows of the source view: lines, instructions, and a comparison's pairs of lines.

import { h, styled } from "./dom.js";
import { amount, basename, percent } from "./format.js";
import { causeColour } from "./palette.js";
import { highlight } from "./syntax.js";
import { changeText } from "./table.js";

/** @import {Instruction, LineLabel, Loop, Source, SourceLine, SourceSide} from "./types.js" */

/** A cause under this share of its line is in the bar, but not named. */
const LEAST_NAMED_CAUSE = 0.1;

/** @param {number} value @param {Source} source @param {number} most */
function heatCell(value, { unit, total, base }, most) {
  const title = value !== 0 && !base && `${percent(value, total)} of the profile`;
  const cell = h(
    "td",
    { class: "number heat", title, "data-value": value },
    value !== 0 && amount(value, unit),
  );
  return value ? styled(cell, { "--heat": 0.1 + 0.9 * Math.abs(value / most) }) : cell;
}

/** @param {{flat: number, cum: number}} cost @param {Source} source @param {number} most */
function costCells({ flat, cum }, source, most) {
  return [flat, cum].map((value) => heatCell(value, source, most));
}

/** @param {{cum: number}[]} rows */
function largest(rows) {
  return rows.reduce((most, { cum }) => Math.max(most, Math.abs(cum)), 0);
}

/** What the line's total is made of. @param {SourceLine} line */
function causeCell({ causes, cum }) {
  const sorted = causes.toSorted((a, b) => b.value - a.value);
  const describe = (/** @type {typeof causes} */ some) =>
    some.map(({ name, value }) => `${name} ${Math.round((100 * value) / cum)}%`).join(", ");
  const named = sorted.filter(({ value }) => value >= LEAST_NAMED_CAUSE * cum).slice(0, 1);
  const bars = sorted.map(({ name, value }) =>
    styled(h("i"), { width: `${(100 * value) / cum}%`, background: causeColour(name) }),
  );
  return h(
    "td",
    { class: "causes", title: describe(sorted) },
    bars.length > 0 && h("div", { class: "stacked" }, ...bars),
    describe(named),
  );
}

/** @param {string} kind @param {string} lead @param {LineLabel[]} labels @param {string} unit */
function labelNote(kind, lead, labels, unit) {
  const items = labels.flatMap(({ name, value }, i) => [
    i ? ", " : " ",
    h("code", {}, name),
    h("span", { "data-value": value }, ` ${amount(value, unit)}`),
  ]);
  return labels.length > 0 && h("div", { class: `line-note ${kind}` }, lead, ...items);
}

/** @param {SourceLine[]} lines @param {number} index */
function followsGap(lines, index) {
  return index > 0 && lines[index - 1].line !== lines[index].line - 1;
}

/** @param {Source} source */
export function sourceRows(source) {
  const { lines, file, callees, types, unit } = source;
  const most = largest(lines);
  return lines.map((line, index) => {
    const own = (/** @type {LineLabel} */ label) => label.line === line.line;
    const props = {
      "data-line": line.line,
      "data-hottest": most > 0 && Math.abs(line.cum) === most,
      class: followsGap(lines, index) && "gap",
    };
    return h(
      "tr",
      props,
      ...costCells(line, source, most),
      causeCell(line),
      h("td", { class: "number muted gutter" }, String(line.line || "?")),
      h(
        "td",
        {},
        h("div", { class: "text" }, ...highlight(line.text ?? "", file)),
        labelNote("callees", "calls dynamically", callees.filter(own), unit),
        labelNote("types", "allocates", types.filter(own), "bytes"),
      ),
    );
  });
}

/** The old and the new source, side by side. @param {Source} source @param {SourceSide} base */
export function pairedRows(source, base) {
  const most = largest([...base.lines, ...source.lines]);
  const pairs = (source.pairs ?? []).map(({ old, new: now, noise }) => {
    const [before, after] = [base.lines[old ?? -1], source.lines[now ?? -1]];
    return { before, after, noise, change: (after?.cum ?? 0) - (before?.cum ?? 0) };
  });
  const greatest = largest(pairs.map(({ change }) => ({ cum: change })));
  return pairs.map(({ before, after, noise, change }) => {
    const isEdited =
      before?.text?.trim() !== after?.text?.trim() &&
      base.lines.length > 0 &&
      source.lines.length > 0;
    const cells = (/** @type {SourceLine | undefined} */ line, /** @type {string} */ file) => [
      heatCell(line?.cum ?? 0, source, most),
      h("td", { class: "number muted gutter" }, line && String(line.line || "?")),
      h(
        "td",
        { class: isEdited && line ? "text edited" : "text", title: line?.text ?? "" },
        ...highlight(line?.text ?? "", file),
      ),
    ];
    return h(
      "tr",
      { "data-line": after?.line, "data-hottest": change !== 0 && Math.abs(change) === greatest },
      ...cells(before, base.file),
      h(
        "td",
        { class: "number change" },
        change !== 0 && changeText(change, source.unit, noise),
        change !== 0 && noise && h("span", { class: "muted aside" }, "noise"),
      ),
      ...cells(after, source.file),
    );
  });
}

/** A hot loop's instruction mix. @param {Loop} loop @param {Source} source */
export function loopNote({ first_line, last_line, value, text }, { unit }) {
  const lines =
    first_line === last_line ? `line ${first_line}` : `lines ${first_line}–${last_line}`;
  const lead = `${last_line ? `The loop at ${lines}` : "A loop"} takes ${amount(value, unit)}`;
  return h("p", { class: "loop" }, h("b", {}, lead), `, and has ${text}`);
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
export function codeRows(source) {
  const most = largest(source.instructions);
  return source.instructions.map((instruction, index) => {
    const before = source.instructions[index - 1];
    const placed = before?.line !== instruction.line || before.file !== instruction.file;
    return instructionRow(instruction, source, most, placed);
  });
}
