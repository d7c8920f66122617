// The list of keys and gestures.

import { h } from "./dom.js";

const KEYS = [
  ["1 – 8", "Switch view"],
  ["/", "Search; Enter makes it a focus filter"],
  ["Arrows", "Move the selection, or pan the graph"],
  ["Enter", "Zoom to the frame, or open a row's source"],
  ["Esc", "Clear the search, then the zoom, then the selection"],
  ["s", "Source of the selection; also Ctrl-click or double-click"],
  ["f  x  h  r", "Focus, ignore, hide or start at the selection"],
  ["i  c", "Inverted or compact flame graph"],
  ["t  p  d", "Timeline, side panel, dark theme"],
  ["Drag", "Choose a time on the timeline"],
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
