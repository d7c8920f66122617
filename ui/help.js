// The list of keys and gestures.

import { h } from "./dom.js";

const KEYS = [
  ["1 – 9, 0", "Switch view"],
  ["/", "Search; Enter keeps only the stacks that match"],
  ["Arrows", "Move the selection, or pan the graph"],
  ["Enter", "Zoom to the frame, or open a row's source"],
  ["Esc", "Clear the search, then the zoom, then the selection"],
  ["s", "Source of the selection; also Ctrl-click or double-click"],
  ["f  x  h  r", "Focus, ignore, hide or start at the selection"],
  ["i  c", "Inverted or compact flame graph"],
  ["t  p  d", "Timeline, side panel, dark theme"],
  ["Drag", "Choose a time on the timeline"],
  ["Double-click", "Choose a region or a GC pause on the timeline"],
  ["Shift-click", "Choose several tracks"],
];

const dialog = h(
  "dialog",
  { class: "help", onclick: () => dialog.close() },
  h("h3", {}, "Keys"),
  h(
    "dl",
    {},
    ...KEYS.flatMap(([keys, effect]) => [h("dt", {}, h("kbd", {}, keys)), h("dd", {}, effect)]),
  ),
);
document.body.append(dialog);

export function showHelp() {
  dialog.showModal();
}
