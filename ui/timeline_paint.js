// Draws one row of the timeline.

import { fitText } from "./dom.js";
import { duration } from "./format.js";
import {
  blend,
  categoryColour,
  compareCategories,
  FONT,
  INK,
  nameColour,
  theme,
} from "./palette.js";

/** @import {Curve, Marker, Timeline, Track} from "./types.js" */
/** @typedef {{context: CanvasRenderingContext2D, timeline: Timeline, width: number, height: number}} Area */

/** @param {Timeline} timeline @param {number} time @returns {number} from 0 to 1 */
export function shareOf({ from_ns, bins, bin_ns }, time) {
  return (time - from_ns) / (bins * bin_ns);
}

/** Round times to label. @param {Timeline} timeline @param {number} width */
export function axisTicks(timeline, width) {
  const span = timeline.bins * timeline.bin_ns;
  const rough = (span * 80) / Math.max(width, 80);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((times) => times * power >= rough) ?? 10);
  const digits = Math.max(0, 9 - Math.floor(Math.log10(step)));
  const ticks = [];
  for (
    let time = Math.ceil(timeline.from_ns / step) * step;
    shareOf(timeline, time) < 0.96;
    time += step
  )
    ticks.push({ share: shareOf(timeline, time), label: `${(time / 1e9).toFixed(digits)} s` });
  return ticks;
}

/** Stacks the categories.
 * @param {Area} area @param {Track} track @param {"values" | "highlight"} part */
function paintStack({ context, timeline, width, height }, track, part) {
  // For time, a full row is at least one busy core, so that rows compare.
  const least = timeline.unit === "nanoseconds" ? timeline.bin_ns : timeline.all.peak / 4;
  const scale = height / Math.max(track.peak, least, 1);
  const edge = (/** @type {number} */ bin) =>
    Math.round((bin * width * devicePixelRatio) / timeline.bins) / devicePixelRatio;
  const tops = new Float64Array(timeline.bins).fill(height);
  for (const { category, [part]: values } of [...track.series].sort((a, b) =>
    compareCategories(a.category, b.category),
  )) {
    context.fillStyle = categoryColour(category);
    for (const [bin, value] of values.entries()) {
      const size = value * scale;
      if (!(size > 0)) continue;
      tops[bin] -= size;
      context.fillRect(edge(bin), tops[bin], edge(bin + 1) - edge(bin), size);
    }
  }
}

/** @param {Area} area @param {Curve} curve @param {number} peak @param {boolean} filled */
function paintCurve({ context, width, height }, { values, least }, peak, filled) {
  const step = width / values.length;
  const level = (/** @type {number} */ value) =>
    height - 0.5 - ((height - 2) * (value - least)) / (peak - least || 1);
  const [line, fill] = [new Path2D(), new Path2D()];
  for (const [bin, value] of values.entries()) {
    if (value === null) continue;
    if ((values[bin - 1] ?? null) === null) line.moveTo(bin * step, level(value));
    line.lineTo((bin + 1) * step, level(value));
    fill.rect(bin * step, level(value), step, height - level(value));
  }
  context.fillStyle = context.strokeStyle = filled ? theme.accent : theme.text;
  context.globalAlpha = filled ? 0.15 : 0;
  context.fill(fill);
  context.globalAlpha = filled ? 1 : 0.5;
  context.stroke(line);
  context.globalAlpha = 1;
}

/** @param {Area} area @param {Marker[]} markers */
function paintMarkers({ context, timeline, width, height }, markers) {
  const lanes = 1 + markers.reduce((deepest, { depth }) => Math.max(deepest, depth), 0);
  const tall = height / lanes;
  context.font = `${lanes > 1 ? 9 : 10.5}px ${FONT}`;
  context.textBaseline = "middle";
  for (const { name, kind, start_ns, duration_ns, depth } of markers) {
    const x = Math.max(0, shareOf(timeline, start_ns) * width);
    const across = Math.max(
      1,
      Math.min(width, shareOf(timeline, start_ns + duration_ns) * width) - x - 0.5,
    );
    if (kind === "instant") {
      context.fillStyle = theme.text;
      context.fill(new Path2D(`M${x - 3.5} 0h7l-3 5V${height}h-1V5z`));
      continue;
    }
    const paused = kind === "pause";
    context.fillStyle = paused ? theme.sunken : blend(nameColour(name), "#ffffff", 0.3);
    context.fillRect(x, depth * tall, across, tall - 1);
    context.fillStyle = paused ? theme.muted : INK;
    const label = paused ? `Paused for ${duration(duration_ns)}` : name;
    if (across > 24 && lanes < 3)
      context.fillText(fitText(context, label, across - 6), x + 3, (depth + 0.5) * tall);
  }
}

/** @param {Area} area @param {Track} track */
export function paintTrack(area, track) {
  const { highlight, curves } = track;
  paintMarkers(area, track.markers);
  area.context.globalAlpha = highlight.length ? 0.28 : 1;
  paintStack(area, track, "values");
  area.context.globalAlpha = 1;
  if (highlight.length) paintStack(area, track, "highlight");
  const peak = Math.max(...curves.map((curve) => curve.peak));
  for (const curve of curves) paintCurve(area, curve, peak, track.kind === "counter");
}
