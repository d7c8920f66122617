// What stands out, as `auger explain` finds it: in a view of its own, in the side panel, and above
// the evidence that a click on one leads to.

import { ask, without } from "./api.js";
import { emptyState, h, icon, iconButton, setChildren } from "./dom.js";
import { amount, basename, percent } from "./format.js";
import { get, isSnapshot, set, spanText } from "./state.js";

/** @import {Finding, Findings, ProfileInfo} from "./types.js" */

/** These change how costs are shown, and not what stands out. */
const UNUSED = without(
  "metric",
  "by",
  "leaf",
  "granularity",
  "native",
  "no-native",
  "idle",
  "relative-percentages",
);

export const element = h("div", { class: "scroller summary findings", tabindex: 0 });
export const banner = h("div", { class: "finding-banner", hidden: true });

/** @type {Findings | null} */
let drawn = null;

/** @param {ProfileInfo} profile */
export function areOffered(profile) {
  return !profile.diff && profile.labels.includes("category");
}

/** @returns {Promise<Findings>} */
export function askFindings() {
  return ask("findings", UNUSED);
}

/** @param {Finding} finding */
function idOf({ code, file, line }) {
  return `${code} ${basename(file)}:${line}`;
}

/** The state that shows a finding's evidence.
 * @param {Finding} finding @param {ProfileInfo} profile @returns {Record<string, string>} */
function evidenceOf({ evidence, key, line }, profile) {
  const { kind, by, from_ns, to_ns } = evidence;
  const usual = isSnapshot || evidence.metric === profile.default_metric;
  const metric = usual ? "" : evidence.metric;
  if (kind === "memory") return { view: "memory" };
  if (kind === "ranks")
    return { view: "ranks", metric: isSnapshot ? "" : evidence.metric, across: by };
  if (kind === "time-range")
    return { view: "", metric, by, time: spanText(from_ns, to_ns), zoom: "", function: key };
  if (line) return { view: "source", metric, function: key, line: String(line) };
  return { view: by ? "lists" : "top", metric, function: key };
}

/** @param {Finding} finding */
function heading({ code, file, line, function: name, value, unit, share, whole }) {
  const place = file && `${basename(file)}${line ? `:${line}` : ""}`;
  return [
    h("b", { class: "capital" }, code.replace("-", " ").replace(/^gc/, "GC")),
    h("span", { class: "finding-place name" }, [place, name].filter(Boolean).join(" in ")),
    h(
      "span",
      { class: "finding-cost", "data-value": value },
      `${amount(value, unit)} · ${percent(share, 1)} of ${whole}`,
    ),
  ];
}

/** @param {Finding} finding */
function prose({ text, advice }) {
  return [
    h("span", { class: "finding-text" }, text),
    h("span", { class: "finding-advice" }, h("b", {}, "Try: "), advice),
  ];
}

/** @param {Finding} finding @param {ProfileInfo} profile */
export function findingButton(finding, profile) {
  const state = evidenceOf(finding, profile);
  const onclick = () => set({ ...state, search: "", finding: idOf(finding) });
  const props = {
    class: "finding",
    "data-code": finding.code,
    title: "Show the evidence",
    onclick,
  };
  return h("button", props, ...heading(finding), ...prose(finding));
}

/** Keeps the finding that was clicked in sight, though its evidence may be filtered. */
export async function updateBanner() {
  const id = get("finding");
  const find = (/** @type {Findings} */ { findings }) => findings.find((one) => idOf(one) === id);
  const finding =
    id &&
    (find(await ask("findings", { ...UNUSED, time: "" }, "banner")) ?? find(await askFindings()));
  if (id !== get("finding")) return;
  banner.hidden = !finding;
  if (!finding) return;
  setChildren(
    banner,
    icon("finding"),
    h("div", { class: "finding" }, ...heading(finding), ...prose(finding)),
    iconButton("close", "Close the finding", () => set({ finding: "" }, { minor: true })),
  );
}

/** @param {ProfileInfo} profile */
export async function update(profile) {
  const answer = await askFindings();
  if (answer === drawn) return;
  drawn = answer;
  const { findings, notes, unchecked, is_empty } = answer;
  const remedies = [...new Set(unchecked.map(({ remedy }) => remedy))].map((remedy) => {
    const codes = unchecked.filter((rule) => rule.remedy === remedy).map(({ code }) => code);
    return `To check for ${codes.join(", ")}, ${remedy}.`;
  });
  const verdict = is_empty ? "There is no sample here to judge" : "Nothing stands out";
  setChildren(
    element,
    h(
      "div",
      { class: "column" },
      !findings.length && emptyState(verdict),
      ...findings.map((finding) => h("div", { class: "card" }, findingButton(finding, profile))),
      ...[...notes, ...remedies].map((text) => h("p", { class: "muted" }, text)),
    ),
  );
}
