// The ranges that a double click on the timeline can choose: a region, or a pause for the GC.

import { ask } from "./api.js";
import { isSnapshot } from "./state.js";

/** @import {Timeline, Track} from "./types.js" */
/** @typedef {[number, number]} Span */

const GC_CATEGORIES = ["gc", "wait:gc"];
/** Samples of one collection may lie this far apart, where its threads wait for a CPU. */
const LONGEST_GAP_NS = 8e6;

/** The stretches of bins in which the track has samples of the GC.
 * @param {Timeline} timeline @param {Track} track */
function pausesOf({ from_ns, bin_ns, bins }, { series }) {
  const ofGc = series.filter(({ category }) => GC_CATEGORIES.includes(category));
  const has = (/** @type {Track["series"]} */ some, /** @type {number} */ bin) =>
    some.some(({ values }) => values[bin] > 0);
  /** @type {Span[]} */
  const spans = [];
  for (let bin = 0; bin < bins; bin++) {
    if (!has(ofGc, bin)) continue;
    const [start, last] = [from_ns + bin * bin_ns, spans.at(-1)];
    if (last && start - last[1] <= LONGEST_GAP_NS) last[1] = start + bin_ns;
    else spans.push([start, start + bin_ns]);
  }
  return spans;
}

/** The innermost region, or else the pause, that touches `near`.
 * @param {Timeline} timeline @param {Track} track @param {Span} near
 * @returns {{span: Span, isPause: boolean} | undefined} */
export function rangeAt(timeline, track, near) {
  const touches = (/** @type {Span} */ [from, to]) => from <= near[1] && to >= near[0];
  const region = track.markers
    .filter(({ duration_ns }) => duration_ns >= 1e6)
    .map(({ start_ns, duration_ns }) => /** @type {Span} */ ([start_ns, start_ns + duration_ns]))
    .findLast(touches);
  const span = region ?? pausesOf(timeline, track).find(touches);
  return span && { span, isPause: !region };
}

/** A bin may be much longer than a pause, or hold several. Finds the nearest in finer bins.
 * @param {Track} track @param {Span} span @param {number} time
 * @param {Record<string, string | number | string[]>} question the timeline's own */
export async function refinePause(track, span, time, question) {
  if (isSnapshot) return span;
  const window = span.map((ns) => `${Math.round(ns)}ns`).join(":");
  const only = { first: 0, count: track.kind === "all" ? 0 : 200 };
  /** @type {Timeline} */
  const fine = await ask("timeline", { ...question, ...only, window, bins: 1000 }, "pause");
  // A lone process starts open, and others closed, so this window may list other rows.
  const same = [fine.all, ...fine.tracks].find(
    ({ id, kind }) => id === track.id && kind === track.kind,
  );
  const distance = (/** @type {Span} */ [from, to]) => Math.max(from - time, time - to, 0);
  return pausesOf(fine, same ?? fine.all).sort((a, b) => distance(a) - distance(b))[0] ?? span;
}
