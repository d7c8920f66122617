// The summary: what was recorded, where its cost went, and how far to trust it.

import { ask } from "./api.js";
import { categoryList } from "./details.js";
import { card, h, icon, setChildren } from "./dom.js";
import { amount, duration, percent, plural, tagFilter } from "./format.js";
import { inPageTerms } from "./notes.js";
import { isSnapshot, set, toggled } from "./state.js";
import { stackedBar } from "./table.js";

/** @import {ProfileInfo, Summary} from "./types.js" */

export const element = h("div", { class: "scroller summary", tabindex: 0 });

/** @type {Summary | null} */
let drawn = null;

/** @param {[string, string][]} pairs */
function facts(pairs) {
  const known = pairs.filter(([, text]) => text);
  return h("dl", {}, ...known.flatMap(([name, text]) => [h("dt", {}, name), h("dd", {}, text)]));
}

/** @param {string} key */
function titled(key) {
  return key.charAt(0).toUpperCase() + key.slice(1).replaceAll("_", " ");
}

/** @param {[string, string]} fact @returns {[string, string]} */
function describeFact([key, text]) {
  if (!/^\d+$/.test(text)) return [titled(key), text];
  if (key.endsWith("_ns")) return [titled(key.slice(0, -3)), duration(Number(text))];
  return [titled(key), key === "heap_interval" ? amount(Number(text), "bytes") : text];
}

/** @param {ProfileInfo} profile @param {Summary} summary */
function runCard(profile, summary) {
  const { command, finished: _, rate, ...others } = profile.facts;
  const { shown, unit, metric, base_shown, run_cpu_ns, from_ns, to_ns } = summary;
  const busy = run_cpu_ns > 0 && profile.duration_ns > 0;
  const stats = [
    profile.duration_ns > 0 && ["Duration", duration(profile.duration_ns)],
    to_ns - from_ns < profile.duration_ns && ["Time kept", duration(to_ns - from_ns)],
    base_shown !== undefined && [`${metric}, old`, amount(base_shown, unit)],
    [metric === "cpu" ? "CPU time" : titled(metric), amount(shown, unit)],
    busy && ["Cores busy, whole run", (run_cpu_ns / profile.duration_ns).toFixed(2)],
    summary.process_count > 0 && ["Processes", String(summary.process_count)],
  ].map(
    (stat) =>
      stat &&
      h("div", { class: "stat" }, h("span", { class: "muted" }, stat[0]), h("b", {}, stat[1])),
  );
  return card(
    profile.diff ? "The new run" : "Run",
    h("code", { class: "command" }, command ?? profile.title),
    h("div", { class: "stats" }, ...stats),
    facts([
      ["Started", profile.start_unix_ms ? new Date(profile.start_unix_ms).toLocaleString() : ""],
      ["Rate", rate && `${rate} Hz`],
      ...Object.entries(others)
        .filter(([key]) => !key.startsWith("note:"))
        .map(describeFact),
    ]),
    ...profile.comments.map((comment) => h("p", { class: "muted" }, comment)),
  );
}

/** @param {ProfileInfo} profile @param {Summary} summary */
function qualityCard({ warnings, tallies }, { notes }) {
  /** @param {[string, number]} tally @returns {[string, string]} */
  const describe = ([key, count]) => {
    if (key.endsWith("_ns")) return [titled(key.slice(0, -3)), duration(count)];
    if (key.startsWith("samples:"))
      return [`Samples of ${key.slice("samples:".length)}`, amount(count, "count")];
    const ofStacks = ["truncated", "spliced", "unnamed"].includes(key) && count > 0;
    return [
      titled(key),
      amount(count, "count") + (ofStacks ? ` (${percent(count, tallies.stacks)})` : ""),
    ];
  };
  return card(
    "Data quality",
    ...warnings.map((text) => h("p", { class: "warning" }, icon("warning"), text)),
    !warnings.length && h("p", { class: "muted" }, "No warnings."),
    ...notes.map((note) => h("p", { class: "muted" }, ...inPageTerms(note))),
    facts(
      Object.entries(tallies)
        .filter(([key]) => !key.startsWith("sampled:"))
        .map(describe),
    ),
  );
}

/** @param {Summary} summary */
function processCard({ processes, process_count, unit, total }) {
  const most = Math.max(...processes.map(({ value }) => value));
  const entries = processes.map(({ name, detail, value, categories }) =>
    h(
      "button",
      {
        class: "entry",
        disabled: isSnapshot,
        onclick: () => set({ track: toggled("track", tagFilter("process", name)) }),
      },
      h("span", { class: "name" }, name, h("span", { class: "muted aside" }, detail)),
      stackedBar(categories, most),
      h("span", { "data-value": value }, amount(value, unit)),
      h("span", { class: "muted" }, percent(value, total)),
    ),
  );
  const rest = process_count - processes.length;
  return card(
    "Processes",
    ...entries,
    rest > 0 && h("p", { class: "muted" }, `and ${plural(rest, "smaller process")}`),
  );
}

/** @param {ProfileInfo} profile */
function regionCard({ regions }) {
  const entries = regions.map(({ name, count, total_ns }) => {
    const onclick = () => set({ tag: toggled("tag", tagFilter("region", name)) });
    return h(
      "button",
      { class: "entry", disabled: isSnapshot, onclick },
      h("span", { class: "name" }, name),
      h(
        "span",
        { class: "muted" },
        `${amount(count, "count")} × ${duration(total_ns / (count || 1))}`,
      ),
      h("span", {}, duration(total_ns)),
    );
  });
  return card("Regions", ...entries);
}

/** @param {ProfileInfo} profile */
export async function update(profile) {
  /** @type {Summary} */
  const summary = await ask("summary");
  if (summary === drawn) return;
  drawn = summary;
  const categorised = summary.categories.some(({ name }) => name);
  setChildren(
    element,
    h("div", { class: "column" }, runCard(profile, summary), qualityCard(profile, summary)),
    h(
      "div",
      { class: "column" },
      categorised && card("Categories", ...categoryList(summary)),
      summary.processes.length > 0 && processCard(summary),
      profile.regions.length > 0 && regionCard(profile),
    ),
  );
}
