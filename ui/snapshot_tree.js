// The call trees, callers and callees of a shared file, worked out from its flame graph.

import { hashText } from "./palette.js";

/** @import {Flame, Neighbour, Summary, Tree, TreeRow} from "./types.js" */

/**
 * A node of either tree. Going down, it is one node of the flame graph. Going up, it is the stacks
 * that share their innermost frames: each ends at `leaf`, and has been followed up to `at`.
 * @typedef {{id: string, depth: number, frame: number, members: {leaf: number, at: number}[]}} Branch
 */

const MOST_ROWS = 3000;
const MOST_NEIGHBOURS = 50;

/** Judges as view_is_noise does on the server; a test holds the two equal.
 * @param {Summary} summary @param {number} before @param {number} now */
function isNoise({ sampling, scale = 1 }, before, now) {
  if (sampling?.length !== 2) return false;
  const [old, added] = [before, Math.round(now / scale)].map((value, side) => {
    const { quantum, whole } = sampling[side];
    return value && quantum * value * Math.max(1 - value / whole, 0) + quantum * quantum;
  });
  return Math.abs(now - before) <= 2.326 * Math.sqrt(old + scale * scale * added);
}

/** A value's fields, as the server names them.
 * @param {Summary} summary @param {string} name @param {number} before @param {number} now */
function sides(summary, name, before, now) {
  if (summary.base_shown === undefined) return { [name]: now };
  return {
    [name]: now,
    [`base_${name}`]: before,
    [`${name}_noise`]: isNoise(summary, before, now),
  };
}

/** @param {Flame} flame @param {boolean} inverted */
function branching({ nodes, frames }, inverted) {
  /** @type {number[][]} */
  const below = nodes.parent.map(() => []);
  for (let node = 1; node < below.length; node++) below[nodes.parent[node]].push(node);
  const [now, before] = inverted ? [nodes.self, nodes.base_self] : [nodes.value, nodes.base];
  const sum = (/** @type {Branch} */ { members }, /** @type {number[]} */ column) =>
    members.reduce((total, { leaf }) => total + (column[leaf] ?? 0), 0);
  const size = (/** @type {Branch} */ branch) => sum(branch, now) + sum(branch, before);

  /** @param {Branch} branch */
  function childrenOf({ id, depth, members }) {
    const steps = !inverted
      ? below[members[0].at].map((node) => ({ leaf: node, at: node }))
      : members.map(({ leaf, at }) => ({ leaf, at: depth ? nodes.parent[at] : at }));
    /** @type {Map<number, Branch>} */
    const children = new Map();
    for (const step of steps.filter(({ at }) => at > 0)) {
      const frame = nodes.frame[step.at];
      const own = inverted ? `${depth}-${hashText(id + frames[frame].key)}` : nodes.id[step.at];
      if (!children.has(frame))
        children.set(frame, { id: own, depth: depth + 1, frame, members: [] });
      children.get(frame)?.members.push(step);
    }
    const sized = [...children.values()].map((child) => ({ child, size: size(child) }));
    return sized.sort((a, b) => b.size - a.size).map(({ child }) => child);
  }

  const leaves = [...nodes.id.keys()].filter((node) => nodes.self[node] || nodes.base_self[node]);
  const members = (inverted ? leaves : [0]).map((node) => ({ leaf: node, at: node }));
  return { root: { id: "", depth: 0, frame: -1, members }, childrenOf, sum, size, now, before };
}

/** @param {Flame} flame @param {Summary} summary
 * @param {{inverted: boolean, toggles: string[], reveal: string}} question @returns {Tree} */
export function outlineOf(flame, summary, { inverted, toggles, reveal }) {
  const { nodes, frames } = flame;
  const { root, childrenOf, sum, size, now, before } = branching(flame, inverted);

  /** The ids from the root down to the parent of the widest node of a wanted frame.
   * @param {(frame: number) => boolean} isWanted */
  function wayTo(isWanted) {
    const widest = [...nodes.id.keys()]
      .filter((node) => node > 0 && isWanted(nodes.frame[node]))
      .reduce((best, node) => (best && nodes.width[best] >= nodes.width[node] ? best : node), 0);
    const way = [];
    let branch = /** @type {Branch | undefined} */ (root);
    const passes = (/** @type {number} */ node, /** @type {number} */ outer) => {
      let at = node;
      while (at > outer) at = nodes.parent[at];
      return at === outer;
    };
    while (widest && branch && !(branch.depth && isWanted(branch.frame))) {
      way.push(branch.id);
      const children = childrenOf(branch);
      branch =
        children.find(({ frame }) => inverted && isWanted(frame)) ??
        children.find(({ members }) =>
          members.some(({ at }) => (inverted ? passes(at, widest) : passes(widest, at))),
        );
    }
    return way.slice(1);
  }

  const toMatch = wayTo((frame) => frames[frame].matched);
  const toReveal = wayTo((frame) => frames[frame].key === reveal);
  /** @type {TreeRow[]} */
  const rows = [];
  /** @type {string[]} */
  const to_toggle = [];

  /** @param {Branch} parent @param {Branch[]} branches @param {boolean} shown */
  function addRows(parent, branches, shown) {
    const [whole, ofParent] = [nodes.width[0], size(parent)];
    for (const branch of branches) {
      const { id, depth, members } = branch;
      if (rows.length >= MOST_ROWS) return;
      const children = childrenOf(branch);
      const dominant = depth > 1 && size(branch) >= 0.9 * ofParent;
      const startsOpen =
        toMatch.includes(id) ||
        (inverted ? dominant && depth < 12 : dominant || size(branch) >= 0.15 * whole);
      const open = children.length > 0 && startsOpen !== toggles.includes(id);
      const row = {
        id,
        depth: depth - 1,
        frame: frames[branch.frame],
        inlined: members.every(({ at }) => nodes.inlined[at] === 1),
        leaf: children.length === 0,
        open,
        ...sides(summary, "value", sum(branch, before), sum(branch, now)),
        ...sides(summary, "self", sum(branch, nodes.base_self), sum(branch, nodes.self)),
      };
      if (shown) rows.push(/** @type {TreeRow} */ (/** @type {unknown} */ (row)));
      if (!open && toReveal.includes(id)) to_toggle.push(id);
      if ((open && shown) || toReveal.includes(id)) addRows(branch, children, open && shown);
    }
  }

  addRows(root, childrenOf(root), true);
  return { ...flame, rows, cut: rows.length >= MOST_ROWS, to_toggle };
}

/** A stack counts once for a call, however often it repeats it.
 * @param {Flame} flame @param {Summary} summary @param {string} key */
export function neighboursOf({ nodes, frames }, summary, key) {
  const wanted = frames.findIndex((frame) => frame.key === key);
  const { parent, frame } = nodes;
  /** @param {boolean} ofCallers @returns {Neighbour[]} */
  function list(ofCallers) {
    /** @type {Map<number, number[]>} */
    const sums = new Map();
    for (let node = 1; wanted >= 0 && node < parent.length; node++) {
      const [caller, callee] = [frame[parent[node]], frame[node]];
      if (caller < 0 || caller === callee || (ofCallers ? callee : caller) !== wanted) continue;
      let above = parent[node];
      while (above && (frame[above] !== callee || frame[parent[above]] !== caller))
        above = parent[above];
      const other = ofCallers ? caller : callee;
      const [before, now] = sums.get(other) ?? [0, 0];
      if (!above) sums.set(other, [before + (nodes.base[node] ?? 0), now + nodes.value[node]]);
    }
    return [...sums]
      .sort(([, a], [, b]) => b[0] + b[1] - a[0] - a[1])
      .slice(0, MOST_NEIGHBOURS)
      .map(([other, [before, now]]) => ({
        frame: frames[other],
        value: now,
        ...sides(summary, "value", before, now),
      }));
  }
  return { callers: list(true), callees: list(false) };
}
