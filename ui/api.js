// Asks the server, or the answers that a shared file carries.

import { askSnapshot } from "./snapshot.js";
import { FILTERS, get, getAll, isSnapshot } from "./state.js";

/** @typedef {Record<string, string | number | string[]>} Parameters */

/** @type {Map<string, {url: string, generation: number, answer: Promise<any>, stop: AbortController}>} */
const latest = new Map();
let generation = 0;

/** Makes every earlier answer stale. @param {number} next */
export function setGeneration(next) {
  generation = next;
}

/** @param {string} route @param {Parameters} extra overrides the filters */
export function address(route, extra = {}) {
  const filters = Object.fromEntries(FILTERS.map((name) => [name, getAll(name)]));
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries({ ...filters, ...extra }))
    for (const value of [values].flat()) if (value !== "") query.append(name, String(value));
  return `api/${route}?${query}`;
}

/** Parameters that leave these filters out. @param {string[]} names */
export function without(...names) {
  return Object.fromEntries(names.map((name) => [name, ""]));
}

/** @param {string} url @param {AbortSignal} [signal] */
export async function request(url, signal) {
  const response = await fetch(url, { signal, headers: { "X-Auger-Token": get("token") } });
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

/**
 * The same question gets the same object, so a view can tell that it need not redraw. A new
 * question on a channel cancels the last one.
 * @param {string} route @param {Parameters} extra @returns {Promise<any>}
 */
export function ask(route, extra = {}, channel = route) {
  const url = address(route, extra);
  const last = latest.get(channel);
  if (last?.url === url && last.generation === generation) return last.answer;
  last?.stop.abort();
  const stop = new AbortController();
  const answer = isSnapshot
    ? askSnapshot(route, extra)
    : request(url, stop.signal).then((response) => response.json());
  latest.set(channel, { url, generation, answer, stop });
  answer.catch(() => latest.get(channel)?.answer === answer && latest.delete(channel));
  return answer;
}

/** @param {unknown} error */
export function wasCancelled(error) {
  return error instanceof DOMException && error.name === "AbortError";
}
