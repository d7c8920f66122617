// Places a flame graph's nodes in rows, for one zoom.

/** @import {Flame, Frame} from "./types.js" */

/**
 * @typedef {object} Box
 * @property {number} node
 * @property {number} row
 * @property {number} left from 0 to 1
 * @property {number} right
 * @property {boolean} outer it is a caller of the node zoomed into
 * @property {number[]} folded the nodes that it stands for, when they are several
 */

const SHORTEST_FOLD = 3;
const STARTUP = /^(_start|__libc_start\w*|start_thread|_*clone3?)$/;

/** Code of the language's own library, which most stacks start with. @param {Frame} frame */
function isScaffolding(frame) {
  if (frame.origin === "runtime" || frame.origin === "wrapper") return true;
  return frame.origin === "managed" ? !!frame.is_standard : STARTUP.test(frame.name);
}

/** @param {Flame} flame @returns {number[][]} each node's children, from left to right */
export function childLists({ nodes }) {
  /** @type {number[][]} */
  const children = nodes.parent.map(() => []);
  for (let node = 1; node < children.length; node++) children[nodes.parent[node]].push(node);
  return children;
}

/**
 * @param {Flame} flame
 * @param {number[][]} children
 * @param {{zoom: number, least: number, fold: boolean}} options `least` is the narrowest box
 * @returns {Box[][]} the rows, each from left to right
 */
export function layOut(flame, children, { zoom, least, fold }) {
  const { parent, frame, start, width } = flame.nodes;
  /** @type {Map<number, number>} each caller of the zoomed node, and its child on the way there */
  const toward = new Map();
  for (let node = zoom; node > 0; node = parent[node]) toward.set(parent[node], node);

  // A match is drawn however narrow it is, and so is the way to it.
  const leadsToMatch = parent.map((_, node) => !!flame.frames[frame[node]]?.matched);
  for (let node = parent.length - 1; node > 0; node--)
    leadsToMatch[parent[node]] ||= leadsToMatch[node];
  const isVisible = (/** @type {number} */ node) =>
    leadsToMatch[node] || width[node] >= least * width[zoom];

  const visibleChildren = (/** @type {number} */ node) => {
    const only = toward.get(node);
    return only ? [only] : children[node].filter(isVisible);
  };
  // The child that a library frame hands nearly everything to, or 0.
  const passesTo = (/** @type {number} */ node) => {
    const own = flame.frames[frame[node]];
    if (!fold || node === zoom || !own || own.matched || !isScaffolding(own)) return 0;
    const next = toward.get(node) ?? children[node].find((c) => width[c] >= 0.99 * width[node]);
    const hidesMatch = children[node].some((child) => child !== next && leadsToMatch[child]);
    return hidesMatch && !toward.has(node) ? 0 : (next ?? 0);
  };

  /** @type {Box[][]} */
  const rows = [];
  const pending = [[0, 0]];
  for (let item = pending.pop(); item; item = pending.pop()) {
    const [node, row] = item;
    const run = [];
    for (let at = node; passesTo(at); at = passesTo(at)) run.push(at);
    const folded = run.length >= SHORTEST_FOLD ? run : [];
    const outer = toward.has(node);
    const left = outer ? 0 : (start[node] - start[zoom]) / width[zoom];
    const right = outer ? 1 : left + width[node] / width[zoom];
    rows[row] ??= [];
    rows[row].push({ node, row, left, right, outer, folded });
    for (const child of visibleChildren(folded.at(-1) ?? node).reverse())
      pending.push([child, row + 1]);
  }
  return rows;
}

/** @param {Box[] | undefined} row @param {number} x from 0 to 1 */
export function boxAt(row, x) {
  return row?.find((box) => box.left <= x && x < box.right);
}

/** Where an arrow key leads. @param {Box[][]} rows @param {Box} box @param {string} key */
export function neighbour(rows, box, key) {
  const middle = (box.left + box.right) / 2;
  const row = rows[box.row];
  if (key === "ArrowUp") return boxAt(rows[box.row - 1], middle);
  if (key === "ArrowLeft") return row[row.indexOf(box) - 1];
  if (key === "ArrowRight") return row[row.indexOf(box) + 1];
  const inside = (/** @type {Box} */ other) =>
    Math.abs(other.left + other.right - 2 * middle) < box.right - box.left;
  const below = (rows[box.row + 1] ?? []).filter(inside);
  return below.sort((a, b) => b.right - b.left - (a.right - a.left))[0];
}
