// Stands in for the server in a shared file: it searches and sorts the answers saved there.

import { neighboursOf, outlineOf } from "./snapshot_tree.js";
import { isOn } from "./state.js";

/** @import {Flame, Frame, Lists, Ranks, Source, Top, TopRow} from "./types.js" */
/** @typedef {(frame: Frame) => boolean} Matcher */

const page = JSON.parse(document.getElementById("snapshot")?.textContent ?? "null");

/** @type {string[][]} the names and values of the filters that the page was written with */
export const savedFilters = page?.filters ?? [];
/** The page has answers for each setting of these. */
export const savedToggles = ["mine", "signatures", "no-spawners"].filter(
  (name) => page?.variants[name],
);

function variant() {
  return page.variants[savedToggles.filter(isOn).join(",")];
}

/** An answer that only a toggle leads to is gzipped JSON, in base64. @param {number} index */
async function unpack(index) {
  if (typeof page.answers[index] !== "string") return;
  const packed = Uint8Array.from(atob(page.answers[index]), (letter) => letter.charCodeAt(0));
  const text = new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"));
  page.answers[index] = await new Response(text).json();
}

/** @type {Map<unknown, Promise<unknown>>} by variant */
const unpacking = new Map();

async function unpackVariant() {
  const wanted = variant();
  const { sources, ...routes } = wanted;
  const indexes = [...Object.values(routes), ...Object.values(sources)];
  if (!unpacking.has(wanted)) unpacking.set(wanted, Promise.all(indexes.map(unpack)));
  await unpacking.get(wanted);
  if (variant() !== wanted) throw new DOMException("A toggle changed meanwhile", "AbortError");
}

/** @param {string} route */
function saved(route) {
  return page.answers[variant()[route]];
}

/** @returns {TopRow[]} */
function allRows() {
  return saved("top").rows;
}

/** Matches as the server does: the text itself, or a regular expression if no frame has the text.
 * @param {string} search @returns {{matches: Matcher, is_regex: boolean}} */
function matcher(search) {
  const fileOf = (/** @type {Frame} */ { file }) => file.slice(file.lastIndexOf("/") + 1);
  const textsOf = (/** @type {Frame} */ frame) =>
    frame.name === frame.file ? [fileOf(frame)] : [frame.name, fileOf(frame)];
  const lower = search.trim().toLowerCase();
  const [, file, line] = /^(.+):(\d+)$/.exec(lower) ?? [];
  /** @type {Matcher} */
  const hasText = (frame) =>
    lower !== "" &&
    (textsOf(frame).some((text) => text.toLowerCase().includes(lower)) ||
      (frame.line === Number(line) && fileOf(frame).toLowerCase().includes(file)));
  const literal = { matches: hasText, is_regex: false };
  if (!lower || allRows().some(({ frame }) => hasText(frame))) return literal;
  try {
    const pattern = new RegExp(search.trim(), "i");
    /** @type {Matcher} */
    const matches = (frame) => textsOf(frame).some((text) => pattern.test(text));
    return { matches, is_regex: allRows().some(({ frame }) => matches(frame)) };
  } catch {
    return literal; // such as "solve(", which is no fault
  }
}

/** @template {{frame: Frame}} Row @param {Row} row @param {Matcher} matches */
function marked(row, matches) {
  return { ...row, frame: { ...row.frame, matched: matches(row.frame) } };
}

/** @param {Matcher} matches @returns {Flame} */
function searchFlame(matches) {
  /** @type {Flame} */
  const flame = saved("flame");
  return { ...flame, frames: flame.frames.map((frame) => marked({ frame }, matches).frame) };
}

/** @param {ReturnType<typeof matcher>} search */
function countMatches({ matches, is_regex }) {
  const { nodes, frames, pruned, unit, total } = searchFlame(matches);
  const counted = [false];
  let [matched, base] = [0, 0];
  for (let node = 1; node < nodes.id.length; node++) {
    counted[node] = counted[nodes.parent[node]] || frames[nodes.frame[node]].matched;
    if (!counted[node] || counted[nodes.parent[node]]) continue;
    matched += nodes.value[node];
    base += nodes.base[node];
  }
  const count = allRows().filter(({ frame }) => matches(frame)).length;
  const base_matched = nodes.base.length ? base : undefined;
  return { count, is_regex, matched, base_matched, unit, total, at_least: pruned };
}

/** @type {Record<string, (row: TopRow) => number>} */
const WEIGHTS = {
  flat: (row) => Math.abs(row.flat - (row.base_flat ?? 0)),
  cum: (row) => Math.abs(row.cum - (row.base_cum ?? 0)),
};

/** @param {Matcher | null} matches @param {string} sort @param {number} limit @returns {Top} */
function searchTop(matches, sort, limit) {
  const rows = allRows()
    .filter((row) => !matches || matches(row.frame))
    .map((row) => (matches ? marked(row, matches) : row));
  const weight = WEIGHTS[sort || "flat"];
  const column = sort === "file" ? "file" : "name";
  rows.sort((a, b) =>
    weight ? weight(b) - weight(a) : a.frame[column].localeCompare(b.frame[column]),
  );
  return { ...saved("top"), rows: rows.slice(0, limit), count: rows.length };
}

/** A key's last part tells a function's lines and specializations apart, and any of them will do.
 * @param {string} key @returns {TopRow | null} */
function findRow(key) {
  const stem = key.slice(0, key.lastIndexOf("-") + 1);
  return (
    allRows().find(({ frame }) => frame.key === key) ??
    allRows().find(({ frame }) => stem && frame.key.startsWith(stem)) ??
    null
  );
}

/** @param {string} key @param {Matcher} matches @returns {Source} */
function findSource(key, matches) {
  /** @type {Source[]} */
  const sources = Object.values(variant().sources).map((index) => page.answers[index]);
  const best = searchTop(matches, "cum", 1).rows[0];
  const row = key ? findRow(key) : (best ?? sources[0]?.row ?? null);
  const source = sources.find((one) => row && one.row?.frame.key === row.frame.key) ?? {
    ...saved("top"),
    file: row?.frame.file ?? "",
    source_problem: "This page holds the source of the hottest functions only.",
    ...Object.fromEntries(
      ["lines", "instructions", "loops", "callees", "types"].map((name) => [name, []]),
    ),
  };
  return { ...source, row: row && marked(row, matches) };
}

/** @param {Ranks} ranks @param {Matcher} matches @returns {Ranks} */
function searchRanks(ranks, matches) {
  const functions = ranks.functions?.filter(({ frame }) => matches(frame));
  const base = ranks.base && searchRanks(ranks.base, matches);
  return { ...ranks, base, functions: functions?.map((spread) => marked(spread, matches)) };
}

/** @param {Lists} answer @param {string} search @returns {Lists} */
function searchLists(answer, search) {
  const lists = answer.lists.map((list) => {
    const rows = list.rows.filter(({ name }) => name.toLowerCase().includes(search.toLowerCase()));
    return { ...list, rows, count: rows.length, sum: rows.reduce((a, b) => a + b.value, 0) };
  });
  return { lists };
}

/** Whether the page has anything for a route. @param {string} route */
export function isSaved(route) {
  return route in variant();
}

/** @param {string} route @param {Record<string, unknown>} parameters */
export async function askSnapshot(route, parameters) {
  if (route === "profile") return page.profile;
  await unpackVariant();
  const text = (/** @type {string} */ name) => String(parameters[name] ?? "");
  const search = matcher(text("search"));
  const { matches } = search;
  switch (route) {
    case "search":
      return countMatches(search);
    case "flame":
      return searchFlame(matches);
    case "top":
      return searchTop(text("search") ? matches : null, text("sort"), Number(text("limit")));
    case "tree": {
      const toggles = /** @type {string[]} */ (parameters.toggle);
      const question = { inverted: !!text("inverted"), toggles, reveal: text("reveal") };
      return outlineOf(searchFlame(matches), saved("summary"), question);
    }
    case "peek": {
      const row = findRow(text("function"));
      const neighbours = neighboursOf(saved("flame"), saved("summary"), row?.frame.key ?? "");
      return { ...saved("top"), row, ...neighbours };
    }
    case "source":
      return findSource(text("function"), matches);
    case "ranks":
      return text("search") ? searchRanks(saved("ranks"), matches) : saved("ranks");
    case "lists":
      return text("search") ? searchLists(saved("lists"), text("search")) : saved("lists");
    default:
      return saved(route);
  }
}
