// The timeline: drag to choose a time, click to choose tracks. Only rows in sight are asked for.

import { ask } from "./api.js";
import { button, clamp, clearCanvas, debounced, h, icon, setChildren, styled } from "./dom.js";
import { amount, duration, percent, plural, tagFilter } from "./format.js";
import { categoryColour, categoryLabel, legendItem } from "./palette.js";
import { figures, hideTooltip, showTooltip } from "./popups.js";
import { get, getAll, getSpan, isSnapshot, set, spanText, toggled } from "./state.js";
import { axisTicks, paintTrack, shareOf } from "./timeline_paint.js";
import { rangeAt, refinePause } from "./timeline_ranges.js";

/** @import {Marker, ProfileInfo, Summary, Timeline, Track} from "./types.js" */

const ROW_HEIGHT = 24;
const ROWS_AT_ONCE = 16;
const DOUBLE_CLICK_MILLISECONDS = 400;
/** @type {Record<string, string>} */
const CURVE_NAMES = { rss: "Resident memory", live_bytes: "Live heap" };

const axis = h("div", { class: "axis" });
const zoomIn = button("Zoom to selection", () => set({ window: get("time") }), { class: "place" });
const zoomOut = button("Whole run", () => set({ window: "" }), { class: "place" });
const hint = h("span", { class: "muted" });
const overall = h("div");
const sheet = h("div", { class: "tracks-sheet" });
const scroller = h("div", { class: "tracks" }, sheet);
const brush = h("div", { class: "brush" }, h("span"));
const overlay = h("div", { class: "brush-area" }, brush);
export const element = h(
  "section",
  { class: "timeline", "aria-label": "Timeline" },
  h(
    "div",
    { class: "track ruler" },
    h("div", { class: "track-label" }, hint, zoomIn, zoomOut),
    axis,
  ),
  overall,
  scroller,
  overlay,
);

/** @type {Timeline | null} */
let timeline = null;
/** @type {{from: number, x: number, track?: Track} | null} */
let drag = null;
/** The chosen metric, if it has no times to filter by. */
let untimedMetric = "";
/** @type {[number, number] | null} the time that the server kept, in whatever units it was asked */
let kept = null;
/** The timer of a click that may yet become a double one. */
let pendingClick = 0;

/** @param {Timeline} of @param {number} clientX */
function timeAt(of, clientX) {
  const { left, width } = axis.getBoundingClientRect();
  return of.from_ns + clamp((clientX - left) / width, 0, 1) * of.bins * of.bin_ns;
}

/** @param {[number, number] | null} span */
function showBrush(span) {
  brush.hidden = !span;
  if (!span || !timeline) return;
  const [left, right] = [shareOf(timeline, span[0]), Math.min(shareOf(timeline, span[1]), 1)];
  styled(brush, { left: `${100 * left}%`, width: `${100 * (right - left)}%` });
  brush.children[0].textContent = Number.isFinite(span[1]) ? duration(span[1] - span[0]) : "";
}

/** @param {Timeline} of @param {Track} track @param {number} clientX @returns {Marker[]} */
function markersAt(of, track, clientX) {
  const [from, to] = [timeAt(of, clientX - 2), timeAt(of, clientX + 2)];
  return track.markers.filter(
    ({ start_ns, duration_ns }) => start_ns <= to && start_ns + duration_ns >= from,
  );
}

/** @param {Timeline} of @param {Track} track @param {MouseEvent} event */
function describe(of, track, event) {
  const time = timeAt(of, event.clientX);
  const bin = Math.min(Math.floor((time - of.from_ns) / of.bin_ns), of.bins - 1);
  const all = track.series.reduce((sum, { values }) => sum + values[bin], 0);
  const costs = track.series
    .filter(({ values }) => values[bin])
    .map(({ category, values }) => [
      legendItem(categoryColour(category), categoryLabel(category)),
      amount(values[bin], of.unit),
      percent(values[bin], all),
    ]);
  const curves = track.curves.map(({ name, unit, values }) => [
    curveName(name),
    amount(values[bin] ?? 0, unit),
  ]);
  const markers = markersAt(of, track, event.clientX)
    .slice(0, 6)
    .map(({ name, kind, duration_ns }) => [name || kind, duration_ns > 0 && duration(duration_ns)]);
  showTooltip(
    event,
    h(
      "div",
      { class: "tooltip-title" },
      `${curveName(track.name)} at ${(time / 1e9).toFixed(3)} s`,
    ),
    figures([...costs, ...curves, ...markers]),
    rangeUnder(track, event) &&
      h("div", { class: "tooltip-place" }, "Double-click to choose its time"),
  );
}

/** @param {Track | undefined} track @param {MouseEvent} event */
function rangeUnder(track, { clientX }) {
  if (!timeline || !track || untimedMetric) return undefined;
  return rangeAt(timeline, track, [timeAt(timeline, clientX - 2), timeAt(timeline, clientX + 2)]);
}

/** @param {Track} track @param {MouseEvent} event */
async function chooseRange(track, event) {
  clearTimeout(pendingClick);
  const range = rangeUnder(track, event);
  if (!range || !timeline) return;
  const time = timeAt(timeline, event.clientX);
  const span = range.isPause ? await refinePause(track, range.span, time, question()) : range.span;
  set({ time: spanText(...span) });
}

/** @param {string} name */
function curveName(name) {
  return Object.hasOwn(CURVE_NAMES, name) ? CURVE_NAMES[name] : name;
}

/** @param {Track} track @param {MouseEvent} event */
function choose(track, event) {
  const filter = tagFilter(track.kind, track.name);
  const others = toggled("track", filter);
  const adding = event.shiftKey || event.ctrlKey || event.metaKey;
  if (track.kind === "all") set({ track: "" });
  else set({ track: adding || !others.length ? others : filter });
}

/** @param {Timeline} of @param {Track} track */
function trackRow(of, track) {
  const { kind, id, name, detail, curves } = track;
  const summed = kind === "all" || kind === "process" || kind === "thread";
  const canvas = h("canvas", {
    onpointerdown: (event) => startDrag(event, track),
    onmousemove: (event) => drag || describe(of, track, event),
    onmouseleave: hideTooltip,
    ondblclick: (event) => chooseRange(track, event),
  });
  const [width, height] = [axis.clientWidth, ROW_HEIGHT - 3];
  paintTrack({ context: clearCanvas(canvas, width, height), timeline: of, width, height }, track);
  const twisty =
    kind === "process" &&
    !isSnapshot &&
    h(
      "button",
      {
        class: "twisty",
        "aria-label": `Threads of ${name}`,
        "aria-expanded": String(track.open),
        onclick: () => set({ open: toggled("open", id) }, { minor: true }),
      },
      icon("chevron"),
    );
  const figure = summed
    ? amount(track.total, of.unit)
    : curves[0] && amount(curves[0].peak, curves[0].unit);
  const label = h(
    "button",
    {
      class: "track-name",
      title: `${name} ${detail}`,
      disabled: !summed || isSnapshot,
      "aria-label": name,
      onclick: (event) => choose(track, event),
    },
    h(
      "span",
      { class: "name" },
      detail || (kind === "counter" ? curveName(name) : name),
      detail && h("span", { class: "muted aside" }, name),
    ),
    h("span", { class: "muted" }, figure),
  );
  return h(
    "div",
    {
      class: `track ${kind}`,
      "data-filter": id && tagFilter(kind, name),
      "data-rank": /^rank (\d+)/.exec(detail)?.[1],
    },
    h("div", { class: "track-label" }, twisty, label),
    canvas,
  );
}

function markChoices() {
  const chosen = getAll("track");
  element.classList.toggle("choosing", chosen.length > 0);
  let inChosenProcess = false;
  for (const row of sheet.children) {
    const filters = [row.getAttribute("data-filter"), `rank=${row.getAttribute("data-rank")}`];
    const own = chosen.some((filter) => filters.includes(filter));
    if (row.classList.contains("process")) inChosenProcess = own;
    row.classList.toggle("chosen", own || inChosenProcess);
  }
  zoomIn.hidden = isSnapshot || !get("time") || get("time") === get("window");
  zoomOut.hidden = !get("window");
  hint.hidden = !zoomIn.hidden || !zoomOut.hidden;
  if (!drag) showBrush(getSpan("time") ?? kept);
}

function draw() {
  const of = timeline;
  if (!of || !axis.clientWidth) return;
  const focused = element.contains(document.activeElement) && document.activeElement?.ariaLabel;
  hint.textContent = untimedMetric
    ? `${of.metric}; ${untimedMetric} has no times`
    : `${of.metric} over time${isSnapshot ? "; a drag only measures" : ""}`;
  hint.title = of.left_out ? `Not shown: ${plural(of.left_out, "very short process")}` : "";
  element.classList.toggle("untimed", untimedMetric !== "");
  setChildren(
    axis,
    ...axisTicks(of, axis.clientWidth).map(({ share, label }) =>
      styled(h("span", {}, label), { left: `${100 * share}%` }),
    ),
  );
  setChildren(overall, trackRow(of, of.all));
  styled(sheet, {
    height: `${of.count * ROW_HEIGHT}px`,
    "padding-top": `${of.first * ROW_HEIGHT}px`,
  });
  setChildren(sheet, ...of.tracks.map((track) => trackRow(of, track)));
  [...element.querySelectorAll("button")].find(({ ariaLabel }) => ariaLabel === focused)?.focus();
  markChoices();
}

function question() {
  return {
    time: "",
    track: "",
    main: 1,
    window: get("window"),
    bins: clamp(Math.round(axis.clientWidth / 100) * 40, 40, 4000),
    first: Math.max(0, Math.floor(scroller.scrollTop / ROW_HEIGHT / 4) * 4 - 4),
    count: ROWS_AT_ONCE + Math.floor(scroller.clientHeight / ROW_HEIGHT / 8) * 8,
    toggle: getAll("open"),
    search: get("search"),
    function: get("function"),
  };
}

/** @param {ProfileInfo} profile */
export async function update(profile) {
  if (!get("time")) kept = null;
  markChoices();
  /** @type {[Timeline, Summary]} */
  const [next, { metric, from_ns, to_ns }] = await Promise.all([
    ask("timeline", question()),
    ask("summary"),
  ]);
  kept = to_ns - from_ns < profile.duration_ns ? [from_ns, to_ns] : null;
  untimedMetric = next.metric === metric ? "" : metric;
  if (next === timeline) return markChoices();
  timeline = next;
  draw();
}

/** @param {PointerEvent} event @returns {[number, number] | null} */
function draggedSpan(event) {
  if (!drag || !timeline || untimedMetric || Math.abs(event.clientX - drag.x) < 3) return null;
  const to = timeAt(timeline, event.clientX);
  return Math.abs(to - drag.from) < 1e6 ? null : [Math.min(drag.from, to), Math.max(drag.from, to)];
}

/** @param {PointerEvent} event @param {Track} [track] */
function startDrag({ button: which, clientX }, track) {
  if (!timeline || which) return;
  drag = { from: timeAt(timeline, clientX), x: clientX, track };
  hideTooltip();
}

axis.addEventListener("pointerdown", startDrag);
addEventListener("pointermove", (event) => drag && showBrush(draggedSpan(event)));
addEventListener("pointerup", (event) => {
  if (!drag) return;
  const span = draggedSpan(event);
  const { track } = drag;
  drag = null;
  const click = () => {
    const isOwn = track?.kind === "process" || track?.kind === "thread";
    if (isOwn && !isSnapshot) choose(track, event);
    else set({ time: "" });
  };
  clearTimeout(pendingClick);
  // A click redraws the rows, and a double click would then find its own gone.
  if (span) set({ time: spanText(...span) });
  else if (rangeUnder(track, event)) pendingClick = setTimeout(click, DOUBLE_CLICK_MILLISECONDS);
  else click();
  markChoices();
});

const refresh = debounced(() => dispatchEvent(new Event("refresh")), 40);
scroller.addEventListener("scroll", refresh);
// The browser sets a height when the corner is dragged.
new MutationObserver(refresh).observe(scroller, { attributeFilter: ["style"] });
new ResizeObserver(draw).observe(axis);
addEventListener("themechange", draw);
