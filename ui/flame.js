// The flame graph. A zoom is drawn at once from the nodes at hand; finer ones follow.

import { ask } from "./api.js";
import { button, clearCanvas, h, setChildren, styled } from "./dom.js";
import { boxAt, childLists, layOut, neighbour } from "./flame_layout.js";
import { labelOf, legendOf, paintFlame, ROW_HEIGHT } from "./flame_paint.js";
import { amount, change, percent } from "./format.js";
import { frameHeading, noteClick, select, showFrameMenu, showSource } from "./frames.js";
import { categoryColour, categoryLabel, legendItem } from "./palette.js";
import { figures, hideTooltip, showTooltip } from "./popups.js";
import { get, isSnapshot, set } from "./state.js";
import { growthText, nothingToShow } from "./table.js";

/** @import {Flame, Frame, ProfileInfo} from "./types.js" */
/** @import {Box} from "./flame_layout.js" */
/** @import {Child} from "./dom.js" */

const canvas = h("canvas");
const hover = h("div", { class: "flame-hover", hidden: true });
const sheet = h("div", { class: "flame-sheet" }, canvas, hover);
const scroller = h(
  "div",
  {
    class: "flame-scroller",
    tabindex: 0,
    role: "application",
    "aria-label": "Flame graph. Arrow keys move, Enter zooms.",
  },
  sheet,
);
const empty = h("div", { class: "cover", hidden: true });
const legend = h("div", { class: "legend" });
const spoken = h("div", { class: "spoken", "aria-live": "polite" });
const reset = button("Reset zoom", () => set({ zoom: "" }));
const fold = button("Compact", () => set({ unfold: get("unfold") ? "" : "1" }), {
  title: "Fold runs of the language's library frames into one row (c)",
});
const invert = button("Inverted", toggleInverted, {
  title: "Start from the innermost frames (i)",
  hidden: isSnapshot,
});

export const element = h("div", { class: "flame" }, scroller, empty, legend, spoken);
export const tools = h("div", { class: "tools" }, reset, fold, invert);

/** @type {{flame: Flame, profile: ProfileInfo, children: number[][], colours: string[]} | null} */
let data = null;
/** @type {Box[][]} */
let rows = [];
/** The id of the node that the arrow keys start from. */
let cursor = "";
let drawnZoom = "";
let drawnSearch = "";
/** @type {Frame | undefined} the frame that was last zoomed into */
let zoomed;

export function toggleInverted() {
  if (!isSnapshot) set({ inverted: get("inverted") ? "" : "1", zoom: "" });
}

function paint() {
  if (!data || !element.isConnected) return;
  const window = {
    width: sheet.clientWidth,
    height: scroller.clientHeight,
    top: scroller.scrollTop,
  };
  const scene = { ...data, selected: get("function"), searching: get("search") !== "" };
  paintFlame(clearCanvas(canvas, window.width, window.height), scene, rows, window);
}

function arrange() {
  if (!data || !element.isConnected) return;
  const zoom = Math.max(0, data.flame.nodes.id.indexOf(get("zoom")));
  const least = 0.8 / sheet.clientWidth;
  const anything = data.flame.nodes.width[0] > 0;
  rows = anything ? layOut(data.flame, data.children, { zoom, least, fold: !get("unfold") }) : [];
  styled(sheet, { height: `${rows.length * ROW_HEIGHT + 8}px` });
  reset.hidden = zoom === 0;
  if (zoom || !get("zoom")) zoomed = data.flame.frames[data.flame.nodes.frame[zoom]];
  if (drawnZoom !== get("zoom")) {
    drawnZoom = get("zoom");
    hover.hidden = true;
    const top = rows.findIndex((row) => row[0].node === zoom) * ROW_HEIGHT;
    const offset = top - scroller.scrollTop;
    if (offset < 0 || offset > scroller.clientHeight / 2) scroller.scrollTop = top - 3 * ROW_HEIGHT;
  }
  paint();
}

/** Under another grouping or level of detail the nodes are others. Finds the widest that shows the
 * code that was zoomed into. @param {Flame} flame @param {Frame} was */
function successorOf({ nodes, frames }, was) {
  const isKin = (/** @type {Frame} */ { name, file }) =>
    file === was.file && (name === was.name || name === file || was.name === file);
  let best = 0;
  for (let node = 1; node < nodes.id.length; node++)
    if (isKin(frames[nodes.frame[node]]) && (!best || nodes.width[node] > nodes.width[best]))
      best = node;
  return best ? nodes.id[best] : "";
}

/** Scrolls to the widest match. */
function revealMatch() {
  const boxes = rows.flat().filter((box) => frameOf(box)?.matched);
  const offset = (/** @type {Box} */ box) => box.row * ROW_HEIGHT - scroller.scrollTop;
  const [widest] = boxes.sort((a, b) => b.right - b.left - (a.right - a.left));
  if (widest && (offset(widest) < 0 || offset(widest) > scroller.clientHeight - ROW_HEIGHT))
    scroller.scrollTop += offset(widest) - scroller.clientHeight / 2;
  if (!widest && get("search") && get("zoom"))
    legend.append(h("b", {}, "No match lies inside this zoom."));
}

/** @param {ProfileInfo} profile */
export async function update(profile) {
  invert.setAttribute("aria-pressed", String(get("inverted") !== ""));
  fold.setAttribute("aria-pressed", String(!get("unfold")));
  fold.hidden = !profile.has_managed;
  arrange();
  /** @type {Flame} */
  const flame = await ask("flame", {
    zoom: get("zoom"),
    inverted: get("inverted"),
    search: get("search"),
    // Rounded up, so that a small change of the window asks nothing new.
    width: Math.ceil((element.clientWidth + 1) / 400) * 400,
  });
  if (flame === data?.flame) return;
  const successor = zoomed && !flame.nodes.id.includes(get("zoom")) && successorOf(flame, zoomed);
  if (successor) return set({ zoom: successor }, { minor: true });
  hover.hidden = true;
  spoken.textContent = "";
  hideTooltip();
  data = { flame, profile, children: childLists(flame), colours: [] };
  setChildren(legend, ...legendOf(flame, profile));
  empty.hidden = flame.nodes.width[0] > 0;
  setChildren(empty, nothingToShow(profile));
  arrange();
  if (drawnSearch !== get("search")) revealMatch();
  drawnSearch = get("search");
  element.dataset.nodes = String(flame.nodes.id.length);
}

/** @param {MouseEvent} event */
function boxUnder(event) {
  const { left, top, width } = sheet.getBoundingClientRect();
  return boxAt(
    rows[Math.floor((event.clientY - top) / ROW_HEIGHT)],
    (event.clientX - left) / width,
  );
}

/** @param {Box | undefined} box */
function frameOf(box) {
  return box && !box.folded.length
    ? data?.flame.frames[data.flame.nodes.frame[box.node]]
    : undefined;
}

/** @param {Flame} flame @param {number} node @returns {Child[][]} */
function figuresOf({ nodes, unit, total, categories }, node) {
  const [value, base] = [nodes.value[node], nodes.base[node]];
  if (nodes.base.length)
    return [
      ["Old", amount(base, unit)],
      ["New", amount(value, unit)],
      ["Change", change(value - base, unit), growthText(value, base, nodes.noise[node] === 1)],
    ];
  const row = (/** @type {Child} */ label, /** @type {number} */ part) => [
    label,
    amount(part, unit),
    percent(part, total),
  ];
  const result = [row("Total", value)];
  if (!get("inverted")) result.push(row("Self", nodes.self[node]));
  const mix = nodes.mix[node];
  for (let i = 0; i < mix.length && categories.some(Boolean); i += 2) {
    const name = categories[mix[i]];
    result.push(row(legendItem(categoryColour(name), categoryLabel(name)), mix[i + 1]));
  }
  return result;
}

/** @param {Box | undefined} box @param {{clientX: number, clientY: number}} at */
function point(box, at) {
  hover.hidden = !box;
  if (!box || !data) return hideTooltip();
  const { flame } = data;
  const [x, right] = [box.left, box.right].map((edge) => Math.round(edge * canvas.clientWidth));
  styled(hover, {
    transform: `translate(${x}px, ${box.row * ROW_HEIGHT}px)`,
    width: `${Math.max(right - x - 1, 1)}px`,
  });
  const frame = frameOf(box);
  const names = box.folded.slice(0, 40).map((node) => flame.frames[flame.nodes.frame[node]].name);
  const heading = frame
    ? frameHeading(frame, flame.nodes.inlined[box.node] === 1)
    : [
        h(
          "div",
          { class: "tooltip-title" },
          box.node ? `${box.folded.length} library frames` : "All",
        ),
        box.node > 0 && h("div", { class: "tooltip-place" }, names.join(" › ")),
      ];
  showTooltip(at, ...heading, figures(figuresOf(flame, box.node)));
}

/** @param {Box | undefined} box */
function zoomTo(box) {
  if (!box || !data) return;
  hideTooltip();
  if (box.folded.length) return set({ unfold: "1" });
  cursor = data.flame.nodes.id[box.node];
  set({ zoom: box.node ? cursor : "", function: frameOf(box)?.key ?? "", line: "" });
}

/** Where the keys start from: the box that they last reached if it is still the selection, or else
 * a box of the selection, or else the zoomed one. @param {Flame} flame */
function currentBox({ nodes }) {
  const boxes = rows.flat();
  const withId = (/** @type {string} */ id) => (/** @type {Box} */ box) =>
    nodes.id[box.node] === id;
  const selected = boxes.filter((box) => (frameOf(box)?.key ?? "") === get("function"));
  return (
    selected.find(withId(cursor)) ??
    selected.find(withId(get("zoom"))) ??
    selected.find(frameOf) ??
    boxes.find(withId(get("zoom"))) ??
    boxes[0]
  );
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (!data || !rows.length || event.altKey || event.metaKey || event.ctrlKey) return;
  const { flame } = data;
  const box = currentBox(flame);
  if (event.key === "Enter") return zoomTo(box);
  if (!event.key.startsWith("Arrow")) return;
  event.preventDefault();
  const next = neighbour(rows, box, event.key) ?? box;
  cursor = flame.nodes.id[next.node];
  const frame = frameOf(next);
  if (frame) select(frame);
  else set({ function: "" }, { minor: true });
  const top = next.row * ROW_HEIGHT;
  const lowest = top + 2 * ROW_HEIGHT - scroller.clientHeight;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, lowest));
  const bounds = sheet.getBoundingClientRect();
  point(next, { clientX: bounds.left + next.left * bounds.width, clientY: bounds.top + top + 8 });
  spoken.textContent = `${labelOf(flame, next)}, ${percent(flame.nodes.value[next.node], flame.total)}`;
}

sheet.addEventListener("mousemove", (event) => point(boxUnder(event), event));
sheet.addEventListener("mouseleave", (event) => point(undefined, event));
sheet.addEventListener("click", (event) => {
  const frame = frameOf(boxUnder(event));
  if (frame && (event.ctrlKey || event.metaKey)) showSource(frame);
  else if (event.detail < 2) {
    if (frame) noteClick(frame);
    zoomTo(boxUnder(event));
  }
});
sheet.addEventListener("contextmenu", (event) => {
  const frame = frameOf(boxUnder(event));
  if (frame) showFrameMenu(event, frame);
});
scroller.addEventListener("keydown", onKey);
scroller.addEventListener("blur", hideTooltip);
scroller.addEventListener("scroll", paint);
new ResizeObserver(arrange).observe(scroller);
addEventListener("themechange", () => {
  if (data) data.colours = [];
  paint();
});
