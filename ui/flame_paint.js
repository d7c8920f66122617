// Colours and draws a flame graph's boxes.

import { fitText, h } from "./dom.js";
import { amount, captionOf, percent } from "./format.js";
import { SPAWN_HELP, SPAWN_LABEL } from "./frames.js";
import {
  blend,
  categoryColour,
  categoryLabel,
  compareCategories,
  diverging,
  FONT,
  hashText,
  INK,
  LESS,
  legendItem,
  MORE,
  nameColour,
  theme,
} from "./palette.js";

/** @import {Flame, ProfileInfo} from "./types.js" */
/** @import {Box} from "./flame_layout.js" */

export const ROW_HEIGHT = 19;
const BAND_HEIGHT = 3;
const UNCHANGED = "#d5d9df";

/** @type {Map<string, string>} a few dozen shades serve thousands of boxes */
const shades = new Map();

/** @param {string} colour @param {number} share of white */
function lightened(colour, share) {
  const key = colour + Math.round(share * 100);
  const shade = shades.get(key) ?? blend(colour, "#ffffff", share);
  shades.set(key, shade);
  return shade;
}

/** The category that gives a node its colour.
 * @param {Flame} flame @param {ProfileInfo} profile @param {number} node */
function categoryOf(flame, profile, node) {
  const { mix, width, frame } = flame.nodes;
  const { origin } = flame.frames[frame[node]];
  const main = flame.categories[mix[node][0]] || "user";
  // The user's code stays blue above a compilation or a wait, unless that is nearly all it does.
  const needed = origin === "managed" ? 0.9 : 0.5;
  const user = mix[node].findIndex((part, i) => i % 2 === 0 && flame.categories[part] === "user");
  const other = width[node] - (user < 0 ? 0 : mix[node][user + 1]);
  if (main !== "user" && other >= needed * width[node]) return main;
  if (origin === "runtime" || origin === "wrapper") return "runtime";
  return profile.has_managed && origin === "native" ? "native" : "user";
}

/** @param {Flame} flame @param {ProfileInfo} profile */
function isColouredByFile(flame, profile) {
  return !profile.has_managed && flame.categories.every((name) => name === "");
}

/** @param {Flame} flame @param {ProfileInfo} profile @param {number} node */
function colourOf(flame, profile, node) {
  const { value, base, noise, frame, inlined } = flame.nodes;
  if (profile.diff) {
    if (noise[node]) return UNCHANGED;
    const score = (value[node] - base[node]) / (Math.max(value[node], base[node]) || 1);
    return diverging(score * 1.25, UNCHANGED);
  }
  const { file, name } = flame.frames[frame[node]];
  const colour = isColouredByFile(flame, profile)
    ? nameColour(file || name)
    : categoryColour(categoryOf(flame, profile, node));
  const lighter = (hashText(file || name) % 4) * 0.045 + (inlined[node] ? 0.2 : 0);
  return lightened(colour, lighter + (theme.dark ? 0 : 0.2));
}

/** @param {Flame} flame @param {ProfileInfo} profile */
export function legendOf(flame, profile) {
  const inlined =
    flame.nodes.inlined.includes(1) &&
    h("span", { class: "legend-item" }, h("i", { class: "swatch inlined" }), "Inlined");
  const spawn =
    flame.frames.some(({ is_spawn }) => is_spawn) &&
    h(
      "span",
      { class: "legend-item", title: SPAWN_HELP },
      h("i", { class: "swatch spawn" }),
      "Spawned, not called",
    );
  if (profile.diff)
    return [
      legendItem(LESS, "Less"),
      legendItem(UNCHANGED, "The same, or noise"),
      legendItem(MORE, "More"),
      inlined,
      spawn,
      h("span", {}, "Width is old plus new"),
    ];
  if (isColouredByFile(flame, profile)) return [h("span", {}, "Coloured by file"), inlined];
  const root = flame.nodes.mix[0];
  const names = new Set(
    root.filter((_, i) => i % 2 === 0).map((i) => flame.categories[i] || "user"),
  );
  for (let node = 1; node < flame.nodes.id.length; node++)
    names.add(categoryOf(flame, profile, node));
  const sorted = [...names].sort(compareCategories);
  return [
    ...sorted.map((name) => legendItem(categoryColour(name), categoryLabel(name))),
    inlined,
    spawn,
  ];
}

/** @param {Flame} flame @param {Box} box */
export function labelOf(flame, { node, folded }) {
  const name = (/** @type {number} */ at) => captionOf(flame.frames[flame.nodes.frame[at]]);
  if (node === 0) return "All";
  if (flame.frames[flame.nodes.frame[node]].is_spawn) return SPAWN_LABEL;
  if (!folded.length) return name(node);
  return `${name(node)}  ⋯ ${folded.length - 2} more ⋯  ${name(folded[folded.length - 1])}`;
}

/**
 * @typedef {object} Scene
 * @property {Flame} flame
 * @property {ProfileInfo} profile
 * @property {string[]} colours filled as nodes are first drawn
 * @property {string} selected a frame's key
 * @property {boolean} searching
 */

/** A strip along a box's foot that divides it by category.
 * @param {CanvasRenderingContext2D} context @param {Flame} flame @param {number} node
 * @param {number} x @param {number} y @param {number} width */
function paintMix(context, flame, node, x, y, width) {
  const mix = flame.nodes.mix[node];
  let right = x + width;
  for (let i = 0; i < mix.length; i += 2) {
    const name = flame.categories[mix[i]] || "user";
    const part = (width * mix[i + 1]) / flame.nodes.width[node];
    if (name === "user" || part < 1) continue;
    right -= part;
    context.fillStyle = categoryColour(name);
    context.fillRect(right, y + ROW_HEIGHT - 1 - BAND_HEIGHT, part, BAND_HEIGHT);
  }
}

/** @param {CanvasRenderingContext2D} context @param {Scene} scene @param {Box} box
 * @param {number} x @param {number} y @param {number} width */
function paintLabel(context, { flame }, box, x, y, width) {
  const label = fitText(context, labelOf(flame, box), width - 9);
  const baseline = y + ROW_HEIGHT - 6;
  context.fillText(label, x + 5, baseline);
  if (width < 200) return;
  const { value, base } = flame.nodes;
  const figure = base.length
    ? `${amount(base[box.node], flame.unit)} → ${amount(value[box.node], flame.unit)}`
    : `${amount(value[box.node], flame.unit)} · ${percent(value[box.node], flame.total)}`;
  const figureWidth = context.measureText(figure).width;
  if (context.measureText(label).width + figureWidth + 30 > width) return;
  context.globalAlpha = 0.62;
  context.fillText(figure, x + width - figureWidth - 6, baseline);
  context.globalAlpha = 1;
}

/** The join to a spawner is a gap with a dashed edge, since no call leads across it.
 * @param {CanvasRenderingContext2D} context @param {Scene} scene @param {Box} box
 * @param {number} x @param {number} y @param {number} width */
function paintSpawn(context, scene, box, x, y, width) {
  context.globalAlpha = 1;
  context.fillStyle = context.strokeStyle = theme.accent;
  context.setLineDash([3, 3]);
  context.strokeRect(x + 0.5, y + 1.5, Math.max(width - 1, 0.5), ROW_HEIGHT - 4);
  context.setLineDash([]);
  if (width >= 28) paintLabel(context, scene, box, x, y, width);
}

/** @param {CanvasRenderingContext2D} context @param {Scene} scene @param {Box} box
 * @param {number} x @param {number} y @param {number} width */
function paintBox(context, scene, box, x, y, width) {
  const { flame, profile, colours } = scene;
  const { node } = box;
  const frame = flame.frames[flame.nodes.frame[node]];
  if (frame?.is_spawn) return paintSpawn(context, scene, box, x, y, width);
  const plain = !frame || frame.is_label || box.folded.length > 0;
  const faded = scene.searching ? !frame?.matched : box.outer;
  if (!plain) colours[node] ??= colourOf(flame, profile, node);
  context.fillStyle = plain ? theme.sunken : colours[node];
  context.globalAlpha = faded && !plain ? 0.26 : 1;
  const selected = frame?.key === scene.selected && !box.folded.length;
  if (width < 6) {
    if (frame?.matched) context.fillStyle = theme.text;
    context.fillRect(x, y, width, ROW_HEIGHT - 1);
    if (!selected) return;
  } else {
    context.beginPath();
    context.roundRect(x, y, width, ROW_HEIGHT - 1, 2.5);
    context.fill();
  }
  if (width >= 12 && !profile.diff && !box.folded.length && flame.nodes.mix[node].length > 2)
    paintMix(context, flame, node, x, y, width);
  context.globalAlpha = 1;
  context.fillStyle =
    plain || faded ? (box.folded.length || faded ? theme.muted : theme.text) : INK;
  if (width >= 8 && flame.nodes.inlined[node] && !plain) {
    context.globalAlpha = 0.45;
    context.beginPath();
    context.moveTo(x, y);
    context.lineTo(x + 5.5, y);
    context.lineTo(x, y + 5.5);
    context.fill();
    context.globalAlpha = 1;
  }
  if (width >= 28) paintLabel(context, scene, box, x, y, width);
  if (selected) {
    context.strokeStyle = theme.text;
    context.strokeRect(x + 0.5, y + 0.5, Math.max(width - 1, 0.5), ROW_HEIGHT - 2);
  }
}

/**
 * @param {CanvasRenderingContext2D} context @param {Scene} scene @param {Box[][]} rows
 * @param {{width: number, height: number, top: number}} window the part that is on screen
 */
export function paintFlame(context, scene, rows, { width, height, top }) {
  context.font = `11.5px ${FONT}`;
  const first = Math.max(0, Math.floor(top / ROW_HEIGHT));
  for (const row of rows.slice(first, Math.ceil((top + height) / ROW_HEIGHT)))
    for (const box of row) {
      const x = Math.round(box.left * width);
      const across = Math.round(box.right * width) - x;
      const least = scene.flame.frames[scene.flame.nodes.frame[box.node]]?.matched ? 2 : 0.7;
      const y = box.row * ROW_HEIGHT - top;
      paintBox(context, scene, box, Math.min(x, width - least), y, Math.max(across - 1, least));
    }
}
