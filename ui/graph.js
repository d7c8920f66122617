// The call graph. Graphviz places the boxes and arrows on the server; names never pass through it.

import { address, ask } from "./api.js";
import { button, clamp, emptyState, h, picker, setChildren, styled, svg } from "./dom.js";
import { amount, percent } from "./format.js";
import { frameHeading, frameProps } from "./frames.js";
import { figures, hideTooltip, showTooltip } from "./popups.js";
import { get, set } from "./state.js";
import { markSelection, nothingToShow } from "./table.js";

/** @import {Graph, GraphEdge, GraphNode, ProfileInfo} from "./types.js" */

const NODE_COUNTS = ["15", "30", "50", "80", "150"];
const DEFAULT_NODES = "30";

const READABLE_SCALE = 0.7;
const LEAST_DRAG = 5;

const layer = svg("g");
const picture = svg(
  "svg",
  { class: "graph-picture", role: "img", "aria-label": "Call graph" },
  layer,
);
const counter = h("span");
export const element = h("div", { class: "graph", tabindex: 0 });
export const tools = h(
  "div",
  { class: "tools" },
  counter,
  button("Fit", () => frameView(0)),
);

/** @type {Graph | null} */
let drawn = null;
let camera = { x: 0, y: 0, scale: 1 };
let moved = false;
/** @type {{x: number, y: number, dragged: boolean} | null} where the button went down, or was last */
let grip = null;
let drawnFor = "";

/** @param {typeof camera} next */
function look(next) {
  camera = next;
  layer.setAttribute("transform", `translate(${next.x} ${next.y}) scale(${next.scale})`);
}

/** Fits the graph or, where that takes less than `least` scale, centres on its heaviest node.
 * @param {number} least */
function frameView(least) {
  if (!drawn?.nodes?.length) return;
  const { clientWidth: width, clientHeight: height } = picture;
  const scale = clamp(
    Math.min((width - 32) / drawn.width, (height - 32) / drawn.height),
    least,
    1.2,
  );
  const chosen =
    drawn.nodes.filter(({ frame }) => frame.matched).sort((a, b) => b.cum - a.cum)[0] ??
    drawn.nodes.find(({ frame }) => frame.key === get("function"));
  const centre = chosen ?? drawn.nodes.reduce((a, b) => (b.font > a.font ? b : a));
  /** @param {number} room @param {number} size @param {number} middle */
  const offset = (room, size, middle) =>
    size * scale <= room
      ? (room - size * scale) / 2
      : clamp(room / 2 - middle * scale, room - size * scale - 16, 16);
  look({
    x: offset(width, drawn.width, centre.x),
    y: offset(height, drawn.height, centre.y),
    scale,
  });
  moved = false;
}

/** @param {number} factor @param {number} x @param {number} y the point that stays still */
function zoom(factor, x, y) {
  const scale = clamp(camera.scale * factor, 0.03, 4);
  const ratio = scale / camera.scale;
  look({ x: x - (x - camera.x) * ratio, y: y - (y - camera.y) * ratio, scale });
  moved = true;
}

/** @param {number} across @param {number} down */
function pan(across, down) {
  look({ ...camera, x: camera.x + across, y: camera.y + down });
  moved = true;
}

/** @param {number} value @param {Graph} graph */
function weight(value, graph) {
  return {
    "--weight": clamp(Math.abs(value) / (graph.total || 1), 0, 1) ** 0.6,
    "--hue": value < 0 ? "var(--less)" : "var(--more)",
  };
}

/** @param {GraphNode} node @param {Graph} graph */
function drawNode(node, graph) {
  const { frame, x, y, width, height, font, flat, cum } = node;
  const row = (/** @type {string} */ label, /** @type {number} */ value) => [
    label,
    amount(value, graph.unit),
    percent(value, graph.total),
  ];
  const onmousemove = (/** @type {MouseEvent} */ event) =>
    showTooltip(event, ...frameHeading(frame), figures([row("Total", cum), row("Self", flat)]));
  const small = Math.max(10, font * 0.62);
  const caption = `${flat && flat !== cum ? `${amount(flat, graph.unit)} of ` : ""}${amount(cum, graph.unit)} · ${percent(cum, graph.total)}`;
  const props = {
    class: frame.matched ? "node matched" : "node",
    transform: `translate(${x} ${y})`,
    onmousemove,
    onmouseleave: hideTooltip,
  };
  return styled(
    svg(
      "g",
      { ...props, ...frameProps(frame) },
      svg("rect", { x: -width / 2, y: -height / 2, width, height, rx: 6 }),
      svg("text", { y: -height / 2 + 5 + font, "font-size": font, class: "node-name" }, node.label),
      svg("text", { y: height / 2 - 8, "font-size": small, class: "node-figure" }, caption),
    ),
    weight(cum, graph),
  );
}

/** @param {GraphEdge} edge @param {Graph} graph */
function drawEdge({ points, label, value, residual, inlined }, graph) {
  const thickness = 1 + 5 * clamp(Math.abs(value) / (graph.total || 1), 0, 1);
  const [fromX, fromY, x, y] = points.slice(-4);
  const angle = (Math.atan2(y - fromY, x - fromX) * 180) / Math.PI;
  const wing = 3 + thickness * 0.7;
  const d = `M${points.slice(0, 2)}C${points.slice(2)}`;
  return styled(
    svg(
      "g",
      { class: residual ? "edge residual" : "edge" },
      svg("path", { d, "stroke-width": thickness }),
      svg("polygon", {
        points: `-1,${-wing} 9,0 -1,${wing}`,
        transform: `translate(${x} ${y}) rotate(${angle})`,
      }),
      svg(
        "text",
        { x: label[0], y: label[1] + 4 },
        amount(value, graph.unit) + (inlined ? " inl." : ""),
      ),
    ),
    weight(value, graph),
  );
}

/** @param {ProfileInfo} profile */
export async function update(profile) {
  markSelection(element);
  const nodes = get("nodes") || DEFAULT_NODES;
  /** @type {Graph} */
  const graph = await ask("graph", { nodes, search: get("search") });
  if (graph === drawn) return;
  // A new recording keeps the view that the user chose, and a new question does not.
  const question = address("graph", { nodes, search: get("search") });
  const reshaped = question !== drawnFor;
  drawnFor = question;
  drawn = graph;
  setChildren(
    counter,
    picker(
      "Nodes",
      NODE_COUNTS.map((count) => [count, count]),
      nodes,
      (count) => set({ nodes: count }),
    ),
  );
  if (graph.problem)
    return setChildren(element, emptyState("The call graph needs Graphviz", graph.problem));
  setChildren(
    layer,
    ...graph.edges.map((edge) => drawEdge(edge, graph)),
    ...graph.nodes.map((node) => drawNode(node, graph)),
  );
  const note = `${graph.nodes.length} of ${graph.count} functions. Larger text is more self cost, deeper colour more total. A dashed arrow skips functions.`;
  setChildren(
    element,
    graph.nodes.length ? picture : nothingToShow(profile),
    h("div", { class: "legend" }, note),
  );
  markSelection(element);
  if (reshaped || !moved) frameView(READABLE_SCALE);
}

new ResizeObserver(() => moved || frameView(READABLE_SCALE)).observe(element);
picture.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const { left, top } = element.getBoundingClientRect();
    zoom(Math.exp(-clamp(event.deltaY, -60, 60) / 250), event.clientX - left, event.clientY - top);
  },
  { passive: false },
);
picture.addEventListener("pointerdown", ({ clientX: x, clientY: y }) => {
  grip = { x, y, dragged: false };
});
picture.addEventListener("pointermove", ({ clientX: x, clientY: y, buttons, pointerId }) => {
  if (buttons !== 1 || !grip) return;
  if (!grip.dragged && Math.hypot(x - grip.x, y - grip.y) < LEAST_DRAG) return;
  picture.setPointerCapture(pointerId);
  pan(x - grip.x, y - grip.y);
  grip = { x, y, dragged: true };
});
element.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] }[
    event.key
  ];
  const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
  if (event.altKey || event.metaKey || event.ctrlKey) return;
  if (step) event.preventDefault();
  if (step) pan(step[0], step[1]);
  if (factor) zoom(factor, element.clientWidth / 2, element.clientHeight / 2);
});
