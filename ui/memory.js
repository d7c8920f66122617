// Where the memory went: a process's resident memory over time and in its parts, and the lines,
// types and holders that keep the heap.

import { ask, without } from "./api.js";
import { button, card, h, picker, setChildren, styled, svg } from "./dom.js";
import { amount, basename, duration, percent } from "./format.js";
import { showLine } from "./frames.js";
import { legendItem } from "./palette.js";
import { get, set } from "./state.js";

/** @import {Keeper, Memory, Moment, Resident} from "./types.js" */

/** In the order of the server's parts. */
const PART_COLOURS = [
  "#77aadd",
  "#99ddff",
  "#ee8866",
  "#44bb99",
  "#bbcc33",
  "#eedd88",
  "#ffaabb",
  "#b89f7a",
  "#a99bc9",
  "#9aa3ad",
  "#cdd1d8",
];
const CHART = { width: 590, height: 170, left: 56, plot: 420, top: 8, bottom: 150, bar: 40 };

export const element = h("div", { class: "scroller summary memory", tabindex: 0 });
export const tools = h("div", { class: "tools" });

/** @type {{memory: Memory | null, process: string, search: string}} */
let drawn = { memory: null, process: "", search: "" };

/** @param {number} value */
const bytes = (value) => amount(value, "bytes");

/** The times at which the parts were read, in order.
 * @param {Resident} process */
function readingTimes({ part_curves }) {
  const times = Object.values(part_curves).flatMap((points) => points.map(([ns]) => ns));
  return [...new Set(times)].sort((a, b) => a - b);
}

/** For each part that was ever read, the curve of its upper edge when the parts are stacked.
 * @param {Resident} process @param {Memory["parts"]} parts */
function stackedParts(process, parts) {
  let edge = readingTimes(process).map((ns) => [ns, 0]);
  return parts.flatMap(({ key, title }, part) => {
    const values = new Map(process.part_curves[key]?.map(([ns, value]) => [ns, value]));
    edge = edge.map(([ns, level]) => [ns, level + (values.get(ns) ?? 0)]);
    return values.size > 0 ? { key, title, colour: PART_COLOURS[part], edge } : [];
  });
}

/** The curves, and beside them the parts at the peak and at the end, all on one scale.
 * @param {Resident} process @param {Memory["parts"]} parts */
function chart(process, parts) {
  const { curve, peak, end } = process;
  const layers = stackedParts(process, parts);
  const inner = layers.at(-1)?.edge ?? process.heap_curve;
  const { left, plot, top, bottom, bar } = CHART;
  const [from, to] = [curve[0]?.[0] ?? 0, Math.max(curve.at(-1)?.[0] ?? 0, end.time_ns)];
  const most = [...curve, ...inner].reduce((a, [, b]) => Math.max(a, b), peak.resident || 1);
  const x = (/** @type {number} */ ns) => left + (plot * Math.max(ns - from, 0)) / (to - from || 1);
  const y = (/** @type {number} */ value) => bottom - ((bottom - top) * value) / most;
  const line = (/** @type {number[][]} */ points) => {
    const steps = points.map(([ns, value]) => `H${x(Math.min(ns, to))}V${y(value)}`).join("");
    return `M${left} ${bottom}${steps}H${x(to)}`;
  };
  const area = (/** @type {number[][]} */ points, /** @type {object} */ marks, title = "") =>
    svg("path", { ...marks, d: `${line(points)}V${bottom}z` }, svg("title", {}, title));
  // Each layer reaches down to the axis, and the next one covers all but its own band.
  const areas =
    layers.length > 0
      ? [
          area(curve, { fill: PART_COLOURS.at(-1) }, parts.at(-1)?.title),
          ...layers
            .map(({ key, title, colour, edge }) =>
              area(edge, { fill: colour, "data-part": key }, title),
            )
            .reverse(),
        ]
      : [area(curve, { class: "resident" }, "resident"), area(inner, { class: "heap" }, "heap")];
  const label = (/** @type {string} */ text, /** @type {number[]} */ at, anchor = "middle") =>
    svg("text", { x: at[0], y: at[1], "text-anchor": anchor }, text);
  const column = (/** @type {Moment} */ moment, /** @type {string} */ name, index = 0) => {
    const start = left + plot + 16 + index * (bar + 10);
    let level = 0;
    const boxes = parts.map(({ key, title }, part) => {
      const value = Math.max(moment.parts[key] ?? 0, 0);
      level += value;
      const box = { x: start, y: y(level), width: bar, height: bottom - y(value) };
      return svg(
        "rect",
        { ...box, fill: PART_COLOURS[part] },
        svg("title", {}, `${title}: ${bytes(value)}`),
      );
    });
    return level > 0 && svg("g", {}, ...boxes, label(name, [start + bar / 2, bottom + 14]));
  };
  return svg(
    "svg",
    {
      class: "memory-chart",
      viewBox: `0 0 ${CHART.width} ${CHART.height}`,
      role: "img",
      "aria-label": "Resident memory over time",
    },
    ...[0, 0.5, 1].flatMap((share) => [
      svg("path", { class: "rule", d: `M${left} ${y(share * most)}h${plot}` }),
      label(bytes(Math.round(share * most)), [left - 6, y(share * most) + 3], "end"),
      label(duration(Math.round(from + share * (to - from))), [left + share * plot, bottom + 14]),
    ]),
    ...areas,
    svg("path", { class: "outline", d: line(curve) }),
    svg("circle", { cx: x(peak.time_ns), cy: y(peak.resident), r: 3 }, svg("title", {}, "Peak")),
    column(peak, "Peak"),
    column(end, "End", 1),
  );
}

/** @param {number} value @param {number} whole */
function shareCells(value, whole) {
  return [
    h("td", { class: "number", "data-value": value }, bytes(value)),
    styled(h("td", { class: "number share" }, value !== 0 && percent(value, whole)), {
      "--share": `${Math.max(0, (100 * value) / (whole || 1))}%`,
    }),
  ];
}

/** @param {string[]} others the headings after those of the amounts @param {HTMLElement[]} rows */
function table(others, rows) {
  const amounts = ["At the peak", "At the end"].map((text) =>
    h("th", { colspan: 2, class: "number" }, text),
  );
  const head = h("tr", {}, ...amounts, ...others.map((text) => h("th", {}, text)));
  return h("table", { class: "table" }, h("thead", {}, head), h("tbody", {}, ...rows));
}

/** @param {Resident} process @param {Memory} memory */
function processCard(process, { parts, tree_peak }) {
  const { peak, end } = process;
  const rows = parts.flatMap(({ key, title }, part) =>
    peak.parts[key] || end.parts[key] || process.part_curves[key]?.length
      ? h(
          "tr",
          { "data-part": key },
          ...shareCells(peak.parts[key], peak.resident),
          ...shareCells(end.parts[key], end.resident),
          h("td", { class: "grow" }, legendItem(PART_COLOURS[part], title)),
        )
      : [],
  );
  const caption =
    readingTimes(process).length > 0
      ? "The line is resident memory. Under it are its parts, as they were last read."
      : process.heap_curve.length > 0 &&
        "The lower curve is the heap's sampled allocations. This profile has no parts over time.";
  return card(
    "Resident memory",
    h(
      "p",
      {},
      `${process.name}: `,
      h("b", { "data-value": peak.resident }, bytes(peak.resident)),
      ` at its peak, ${bytes(end.resident)} at its end.`,
      tree_peak && ` All processes together: ${bytes(tree_peak.resident)}.`,
    ),
    chart(process, parts),
    caption && h("p", { class: "muted" }, caption),
    rows.length > 0 && table(["Part"], rows),
  );
}

/** @param {Keeper} keeper @param {Memory} memory */
function keeperRow(keeper, { peak_total, end_total }) {
  const { name, file, line, key, type, holder, bytes_per_second } = keeper;
  const search = get("search").toLowerCase();
  const matched = search && `${name} ${basename(file)}:${line}`.toLowerCase().includes(search);
  const about = [type, holder && `held by ${holder}`].filter(Boolean).join(", ");
  return h(
    "tr",
    {},
    ...shareCells(keeper.at_peak, peak_total),
    ...shareCells(keeper.at_end, end_total),
    h(
      "td",
      { class: "grow", title: `${name} ${about}` },
      bytes_per_second > 0 && h("span", { class: "more growing" }, `+${bytes(bytes_per_second)}/s`),
      h("span", { class: matched ? "name matched" : "name" }, name),
      key &&
        button(`${basename(file)}:${line}`, () => showLine(key, line), { class: "place aside" }),
      about && h("div", { class: "muted name" }, about),
    ),
  );
}

/** @param {Memory} memory */
function keeperCards(memory) {
  return /** @type {const} */ (["lines", "holders", "types"]).map((kind) => {
    const rows = memory[kind].map((keeper) => keeperRow(keeper, memory));
    const scroller = h("div", { class: "list-rows" }, table([""], rows));
    return rows.length > 0 && card(`The ${kind} that keep most`, scroller);
  });
}

export async function update() {
  /** @type {Memory} */
  const memory = await ask("memory", without("metric", "time", "by", "leaf", "granularity"));
  const [process, search] = [get("resident"), get("search")];
  if (memory === drawn.memory && process === drawn.process && search === drawn.search) return;
  drawn = { memory, process, search };
  const { processes, notes } = memory;
  const chosen = processes[Number(process)] ?? processes[0];
  /** @type {[string, string][]} */
  const choices = processes.map(({ name, peak }, i) => [
    String(i),
    `${name} · ${bytes(peak.resident)}`,
  ]);
  const choose = (/** @type {string} */ index) => set({ resident: index === "0" ? "" : index });
  setChildren(tools, choices.length > 1 && picker("Process", choices, process || "0", choose));
  const keepers = keeperCards(memory);
  setChildren(
    element,
    h(
      "div",
      { class: "column" },
      chosen && processCard(chosen, memory),
      ...notes.map((note) => h("p", { class: "muted" }, note)),
    ),
    keepers.some(Boolean) && h("div", { class: "column" }, ...keepers),
  );
}
