// What can be done with a frame, in whichever view it appears.

import { h } from "./dom.js";
import { captionOf, exactly, place, shortPlace, tagFilter } from "./format.js";
import { showMenu } from "./popups.js";
import { add, get, isSnapshot, set } from "./state.js";

/** @import {Frame} from "./types.js" */
/** @import {MenuItem} from "./popups.js" */

export const SPAWN_LABEL = "↳ spawned as a task or job";
export const SPAWN_HELP =
  "Not a call. The outer frames started a task or a pool's job, and the inner ones ran as that, on any thread.";

/** @param {Frame} frame */
export function select(frame) {
  set({ function: frame.key, line: "" }, { minor: true });
}

/** @param {Frame} frame */
export function showSource(frame) {
  if (!frame.is_label) showLine(frame.key, frame.caption ? frame.line : 0);
}

/** @param {string} key a function's @param {number} line 0 for its hottest */
export function showLine(key, line) {
  set({ view: "source", function: key, line: line ? String(line) : "" });
}

/** @type {Frame | null} */
let firstClicked = null;

/** A click may move or redraw what it hit, so a double click goes by what its first click did.
 * @param {Frame} frame */
export function noteClick(frame) {
  firstClicked = frame;
}

// No click follows if the redrawing comes while the button is down, so this does not wait for one.
addEventListener(
  "mouseup",
  ({ detail }) => detail === 2 && firstClicked && showSource(firstClicked),
);
addEventListener(
  "click",
  (event) => {
    if (firstClicked && event.detail === 2) event.stopPropagation();
    firstClicked = null;
  },
  true,
);

/** @param {Frame} frame @returns {(MenuItem & {short: string})[]} */
export function actionsFor(frame) {
  const source = { short: "Source", label: "Show source", key: "s", run: () => showSource(frame) };
  if (isSnapshot) return frame.is_label ? [] : [source];
  const key = get("by") || get("leaf") || "type";
  const pattern = frame.is_label ? tagFilter(key, frame.name) : exactly(frame.name);
  const filter = (/** @type {string} */ name) => () => add(name, pattern);
  if (frame.is_label)
    return [
      { short: "Focus", label: "Focus: keep only this group", key: "f", run: filter("tag") },
      { short: "Ignore", label: "Ignore: drop this group", key: "x", run: filter("tag-ignore") },
    ];
  return [
    source,
    { short: "Focus", label: "Focus: keep stacks with this name", key: "f", run: filter("focus") },
    {
      short: "Ignore",
      label: "Ignore: drop stacks with this name",
      key: "x",
      run: filter("ignore"),
    },
    {
      short: "Hide",
      label: "Hide: give this name's cost to its callers",
      key: "h",
      run: filter("hide"),
    },
    { short: "Root", label: "Root: start stacks at this name", key: "r", run: filter("show-from") },
  ];
}

/** @param {MouseEvent} event @param {Frame} frame */
export function showFrameMenu(event, frame) {
  event.preventDefault();
  const copy = { label: "Copy name", run: () => navigator.clipboard?.writeText(frame.name) };
  showMenu(event, frame.name, [...actionsFor(frame), copy]);
}

/** The handlers of an element that stands for a frame. @param {Frame} frame */
export function frameProps(frame) {
  return {
    "data-key": frame.key,
    onclick: (/** @type {MouseEvent} */ event) => {
      if (event.ctrlKey || event.metaKey) return showSource(frame);
      const isControl = /** @type {Element} */ (event.target).closest(".twisty, canvas, .place");
      if (event.detail === 1 && !isControl) noteClick(frame);
      select(frame);
    },
    onopen: () => showSource(frame),
    oncontextmenu: (/** @type {MouseEvent} */ event) => showFrameMenu(event, frame),
  };
}

/** The frame's file and line, as a link to its source. @param {Frame} frame */
export function sourceLink(frame) {
  if (!frame.file) return null;
  const onclick = (/** @type {MouseEvent} */ event) => {
    event.stopPropagation();
    showSource(frame);
  };
  const props = { class: "place", type: "button", tabindex: -1, title: place(frame), onclick };
  return h("button", props, shortPlace(frame));
}

/** @param {Frame} frame */
export function frameName(frame) {
  return h(
    "span",
    {
      class: `name${frame.matched ? " matched" : ""}${frame.is_spawn ? " spawn" : ""}`,
      title: frame.is_spawn ? SPAWN_HELP : frame.name,
    },
    frame.is_spawn ? SPAWN_LABEL : captionOf(frame),
  );
}

/** The first lines of a tooltip. @param {Frame} frame @param {boolean} inlined */
export function frameHeading(frame, inlined = false) {
  return [
    h("div", { class: "tooltip-title" }, frame.name, inlined && inlinedBadge()),
    frame.file && h("div", { class: "tooltip-place" }, place(frame)),
    frame.is_spawn && h("div", { class: "tooltip-place" }, SPAWN_HELP),
  ];
}

export function inlinedBadge() {
  return h("span", { class: "badge" }, "inlined");
}
