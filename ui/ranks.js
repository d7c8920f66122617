// Imbalance: what each rank, process or thread spends its time on, and a heat map by function.
// When members outnumber the columns, a column shows its busiest, so a straggler is never lost.

import { ask } from "./api.js";
import { button, clearCanvas, emptyState, h, picker, setChildren, styled } from "./dom.js";
import { amount, growth, plural, tagFilter } from "./format.js";
import { frameName, frameProps } from "./frames.js";
import { categoryColour, diverging, LESS, legendItem, MORE, theme } from "./palette.js";
import { figures, hideTooltip, showTooltip } from "./popups.js";
import { get, getAll, isSnapshot, set, toggled } from "./state.js";
import { changeText, growthText, markSelection, noMatch, rowScroller } from "./table.js";

/** @import {ProfileInfo, Ranks, Spread} from "./types.js" */
/** @import {Child, Props} from "./dom.js" */

const NARROWEST_COLUMN = 4;
const LABEL_WIDTH = 56;
const ACTIVITIES = /** @type {const} */ ([
  ["computing", "Computing", "user"],
  ["communication", "Communication", "communication"],
  ["idle", "Idle", "wait:sleep"],
]);

export const element = rowScroller("Imbalance");
export const tools = h("div", { class: "tools" });

/** @type {{ranks: Ranks, profile: ProfileInfo} | null} */
let shown = null;

/** @param {Ranks} ranks @param {number} member */
function title({ across, members }, member) {
  return across === "rank" ? `rank ${members[member].name}` : members[member].name;
}

/** @param {Ranks} ranks @param {number} member */
function filterOf({ across, members }, member) {
  return tagFilter(across, members[member].name);
}

function stripWidth() {
  return Math.max(200, element.clientWidth - (shown?.ranks.base ? 780 : 610));
}

/** For each column, the member with the largest value. @param {number[]} values @param {number} width */
function columnsOf(values, width) {
  const count = Math.max(1, Math.min(values.length, Math.floor(width / NARROWEST_COLUMN)));
  /** @type {number[]} */
  const columns = [];
  for (const [member, value] of values.entries()) {
    const column = Math.floor((member * count) / values.length);
    if (columns[column] === undefined || value > values[columns[column]]) columns[column] = member;
  }
  return columns;
}

/**
 * A canvas with a column for each member, which a click filters by.
 * @param {Ranks} ranks @param {number[]} values @param {number} height
 * @param {(context: CanvasRenderingContext2D, member: number, x: number, width: number) => void} paint
 * @param {(member: number) => string[][]} describe
 */
function strip(ranks, values, height, paint, describe) {
  const width = stripWidth();
  const columns = columnsOf(values, width);
  const canvas = h("canvas", { onmouseleave: hideTooltip });
  const context = clearCanvas(canvas, width, height);
  const edge = (/** @type {number} */ column) => Math.round((column * width) / columns.length);
  const gap = width / columns.length > 8 ? 1 : 0;
  const chosen = getAll("track");
  for (const [column, member] of columns.entries()) {
    context.globalAlpha = !chosen.length || chosen.includes(filterOf(ranks, member)) ? 1 : 0.35;
    paint(context, member, edge(column), edge(column + 1) - edge(column) - gap);
  }
  const memberAt = (/** @type {MouseEvent} */ { offsetX }) =>
    columns[Math.floor((offsetX * columns.length) / width)] ?? columns[0];
  canvas.addEventListener("mousemove", (event) =>
    showTooltip(
      event,
      h("div", { class: "tooltip-title" }, title(ranks, memberAt(event))),
      figures(describe(memberAt(event))),
    ),
  );
  canvas.addEventListener("click", (event) => {
    if (isSnapshot) return;
    hideTooltip();
    const filter = filterOf(ranks, memberAt(event));
    set({ track: event.shiftKey || chosen.includes(filter) ? toggled("track", filter) : filter });
  });
  return canvas;
}

/** @param {Ranks} ranks */
function verdict(ranks) {
  const { overall, across, member_unit: unit } = ranks;
  const busiest = h("b", {}, title(ranks, overall.slowest));
  if (ranks.peers < 2) return [`No other ${across} shares the work of `, busiest, "."];
  const comparison = [
    `Of ${plural(ranks.peers, across)}${ranks.peers < ranks.members.length ? " that share work" : ""}, `,
    busiest,
    ` ${ranks.is_time ? "computes" : "has"} the most: ${amount(overall.max, unit)} against a mean of ${amount(overall.mean, unit)}. `,
  ];
  if (ranks.balanced) return [...comparison, "They are ", h("b", {}, "balanced"), "."];
  const lead = ranks.is_time ? "Balance would save " : "The excess is ";
  return [...comparison, lead, h("b", {}, amount(overall.saving, unit)), "."];
}

/** @param {Ranks} ranks */
function activityStrip(ranks) {
  const { members, member_unit } = ranks;
  const height = shown?.ranks.base ? 44 : 64;
  const sides = [shown?.ranks, shown?.ranks.base];
  const longest = sides
    .flatMap((side) => side?.members ?? [])
    .reduce((most, m) => Math.max(most, m.computing + m.communication + m.idle), 1);
  return strip(
    ranks,
    members.map(({ computing }) => computing),
    height,
    (context, member, x, width) => {
      let top = height;
      for (const [field, , category] of ACTIVITIES) {
        const size = (height * members[member][field]) / longest;
        top -= size;
        context.fillStyle = categoryColour(category);
        context.fillRect(x, top, width, size);
      }
    },
    (member) =>
      ranks.is_time
        ? ACTIVITIES.map(([field, label]) => [label, amount(members[member][field], member_unit)])
        : [[ranks.member_metric, amount(members[member].computing, member_unit)]],
  );
}

/** @param {Ranks} ranks @param {Spread} spread */
function heatStrip(ranks, { values, mean, frame }) {
  const all = [shown?.ranks, shown?.ranks.base].flatMap((side) => side?.functions ?? []);
  const widest = Math.max(1, ...all.map(({ saving }) => saving));
  return strip(
    ranks,
    values,
    21,
    (context, member, x, width) => {
      const excess = values[member] - mean;
      context.fillStyle = diverging(
        Math.sign(excess) * (Math.abs(excess) / widest) ** 0.6,
        theme.sunken,
      );
      context.fillRect(x, 0, width, 21);
    },
    (member) => [
      [frame.name, amount(values[member], ranks.member_unit)],
      ["Against the mean", growth(values[member], mean)],
    ],
  );
}

/** @param {Ranks} ranks @param {Ranks["overall"]} spread */
function spreadCells(ranks, { min, mean, max, saving, slowest }) {
  const choose = () => set({ track: filterOf(ranks, slowest) });
  return [
    ...[min, mean, max, saving].map((value) =>
      h("td", { class: "number", "data-value": value }, amount(value, ranks.member_unit)),
    ),
    h(
      "td",
      { class: "slowest" },
      button(title(ranks, slowest), choose, {
        class: "place",
        title: title(ranks, slowest),
        disabled: isSnapshot,
      }),
    ),
  ];
}

/** @param {Ranks} ranks */
function memberAxis(ranks) {
  const { length } = ranks.members;
  const step = Math.ceil((length * LABEL_WIDTH) / stripWidth());
  const labels = ranks.members.flatMap((_, member) =>
    member % step
      ? []
      : styled(h("span", {}, title(ranks, member)), {
          left: `${(100 * member) / length}%`,
          width: `${(100 * step) / length}%`,
        }),
  );
  return h("div", { class: "axis" }, ...labels);
}

/** How the largest member's value changed. @param {Ranks} ranks @param {Ranks["overall"]} spread */
function changeCell({ member_unit }, { max, base_max, max_noise }) {
  return h(
    "td",
    { class: "number" },
    base_max !== undefined && changeText(max - base_max, member_unit, max_noise),
    base_max !== undefined &&
      h("span", { class: "muted aside" }, growthText(max, base_max, max_noise)),
  );
}

/** A row for each side that has it: the old one above the new.
 * @param {Ranks} ranks @param {Props} props @param {Child} name
 * @param {(side: Ranks) => [Ranks["overall"], HTMLElement] | undefined} find its figures and strip */
function sideRows(ranks, props, name, find) {
  const sides = ranks.base ? [ranks.base, ranks] : [ranks];
  return sides
    .flatMap((side) => {
      const found = find(side);
      return found ? [{ side, spread: found[0], map: found[1] }] : [];
    })
    .map(({ side, spread, map }, index) =>
      h(
        "tr",
        { ...props, "data-first": ranks.base && index === 0 },
        h("td", { class: "grow" }, index === 0 && name),
        ranks.base && h("td", { class: "number muted" }, side === ranks ? "New" : "Old"),
        h("td", { class: "map" }, map),
        ...spreadCells(side, spread),
        ranks.base && changeCell(side, spread),
      ),
    );
}

/** @param {Ranks} ranks */
function table(ranks) {
  const headings = ["Min", "Mean", "Max", ranks.is_time ? "Saving" : "Excess"].map((label) =>
    h("th", { class: "number" }, label),
  );
  const spreads = [...ranks.functions, ...(ranks.base?.functions ?? [])];
  const frames = new Map(spreads.map(({ frame }) => [frame.key, frame]));
  const rows = [...frames.values()].flatMap((frame) =>
    sideRows(ranks, frameProps(frame), frameName(frame), (side) => {
      const spread = side.functions.find((other) => other.frame.key === frame.key);
      return spread && [spread, heatStrip(side, spread)];
    }),
  );
  const all = ranks.is_time ? "Shared computing" : "All";
  return h(
    "table",
    { class: ranks.base ? "table ranks paired" : "table ranks" },
    h(
      "thead",
      {},
      h(
        "tr",
        {},
        h("th", { colspan: ranks.base ? 2 : 1 }, `Function, by ${ranks.member_metric}`),
        h("th", { class: "map" }, memberAxis(ranks)),
        ...headings,
        h("th", {}, ranks.is_time ? "Slowest" : "Largest"),
        ranks.base && h("th", { class: "number" }, "Change in max"),
      ),
    ),
    h(
      "tbody",
      {},
      ...sideRows(ranks, { class: "activity" }, all, (side) => [side.overall, activityStrip(side)]),
      ...rows,
    ),
  );
}

/** @param {Ranks} ranks @param {ProfileInfo} profile */
function drawTools(ranks, profile) {
  const keys = ["rank", "process", "thread"].filter((key) => profile.labels.includes(key));
  /** @type {[string, string][]} */
  const costs = [
    ["", "Self"],
    ["1", "Total"],
  ];
  setChildren(
    tools,
    picker(
      "Across",
      keys.map((key) => [key, key]),
      ranks.across ?? get("across"),
      (across) => set({ across }),
    ),
    picker("Cost", costs, get("total") || (get("search") && "1"), (total) => set({ total })),
  );
}

/** @param {Ranks} ranks */
function legend(ranks) {
  const activities = ACTIVITIES.map(([field, label, category]) =>
    legendItem(
      categoryColour(category),
      field === "idle" && ranks.idle_is_estimated ? "Idle (estimated)" : label,
    ),
  );
  return h(
    "div",
    { class: "legend" },
    ...(ranks.is_time ? activities : []),
    legendItem(LESS, "Under the mean"),
    legendItem(MORE, "Over the mean"),
  );
}

function draw() {
  if (!shown || !element.isConnected) return;
  const { ranks, profile } = shown;
  if (!isSnapshot) drawTools(ranks, profile);
  if (ranks.problem || !ranks.members.length || ranks.base?.members.length === 0)
    return setChildren(element, emptyState("Nothing to compare", ranks.problem));
  setChildren(
    element,
    ranks.base && h("p", { class: "verdict muted" }, "Old: ", ...verdict(ranks.base)),
    h("p", { class: "verdict" }, ranks.base && "New: ", ...verdict(ranks)),
    table(ranks),
    get("search") && !ranks.functions.length && !ranks.base?.functions.length && noMatch(),
    legend(ranks),
  );
  markSelection(element);
}

let drawnChoice = "";

/** @param {ProfileInfo} profile */
export async function update(profile) {
  markSelection(element);
  const ranks = await ask("ranks", {
    across: get("across"),
    // A function that only calls others has no cost of its own to be found by.
    total: get("total") || (get("search") && "1"),
    search: get("search"),
    by: "",
    track: "",
  });
  if (ranks === shown?.ranks && drawnChoice === String(getAll("track"))) return;
  shown = { ranks, profile };
  drawnChoice = String(getAll("track"));
  draw();
}

new ResizeObserver(draw).observe(element);
addEventListener("themechange", draw);
