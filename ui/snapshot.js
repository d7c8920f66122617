// Stands in for the server in a shared file: it searches and sorts the answers saved there.

/** @import {Flame, Frame, Source, Top, TopRow} from "./types.js" */

const saved = JSON.parse(document.getElementById("snapshot")?.textContent ?? "null");

/** Matches as the server does: as text or as a regular expression, in any case.
 * @param {string} search @returns {(frame: Frame) => boolean} */
function matcher(search) {
  /** @type {RegExp | undefined} */
  let pattern;
  try {
    pattern = new RegExp(search, "i");
  } catch {
    // Such as "solve(", which is still good as text.
  }
  const lower = search.toLowerCase();
  return ({ name, file }) =>
    search !== "" &&
    [name, file.slice(file.lastIndexOf("/") + 1)].some(
      (text) => text.toLowerCase().includes(lower) || pattern?.test(text),
    );
}

/** @param {Flame} flame @param {string} search @returns {Flame} */
function searchFlame(flame, search) {
  const matches = matcher(search);
  const frames = flame.frames.map((frame) => ({ ...frame, matched: matches(frame) }));
  const { parent, frame, value } = flame.nodes;
  const counted = [false];
  let matched = 0;
  for (let node = 1; node < parent.length; node++) {
    counted[node] = counted[parent[node]] || frames[frame[node]].matched;
    if (counted[node] && !counted[parent[node]]) matched += value[node];
  }
  return { ...flame, frames, matched };
}

/** @type {Record<string, (row: TopRow) => number>} */
const WEIGHTS = {
  flat: (row) => Math.abs(row.flat - (row.base_flat ?? 0)),
  cum: (row) => Math.abs(row.cum - (row.base_cum ?? 0)),
};

/** @param {Top} top @param {string} search @param {string} sort @param {number} limit */
function searchTop(top, search, sort, limit) {
  const matches = matcher(search);
  const rows = top.rows.filter((row) => !search || matches(row.frame));
  const weight = WEIGHTS[sort || "flat"];
  const column = sort === "file" ? "file" : "name";
  rows.sort((a, b) =>
    weight ? weight(b) - weight(a) : a.frame[column].localeCompare(b.frame[column]),
  );
  return { ...top, rows: rows.slice(0, limit), count: rows.length };
}

/** @param {string} key @returns {TopRow | null} */
function findRow(key) {
  return /** @type {Top} */ (saved.top).rows.find((row) => row.frame.key === key) ?? null;
}

/** @param {string} key @returns {Source} */
function findSource(key) {
  /** @type {Source[]} */
  const sources = Object.values(saved.sources);
  return (
    sources.find((source) => !key || source.row?.frame.key === key) ?? {
      ...saved.top,
      row: findRow(key),
      lines: [],
      source_problem: "This page holds the source of the hottest functions only.",
      instructions: [],
      code_problem: "",
    }
  );
}

/** @param {string} route @param {Record<string, unknown>} parameters */
export function askSnapshot(route, parameters) {
  const text = (/** @type {string} */ name) => String(parameters[name] ?? "");
  switch (route) {
    case "flame":
      return searchFlame(saved.flame, text("search"));
    case "top":
      return searchTop(saved.top, text("search"), text("sort"), Number(text("limit")));
    case "peek":
      return { ...saved.top, row: findRow(text("function")), callers: [], callees: [] };
    case "source":
      return findSource(text("function"));
    default:
      return saved[route];
  }
}
