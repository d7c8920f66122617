// Puts the page together, and keeps it in step with the URL and with the server's files.

import { ask, request, setGeneration, wasCancelled, without } from "./api.js";
import * as details from "./details.js";
import { button, debounced, emptyState, h, icon, iconButton, setChildren } from "./dom.js";
import * as findings from "./findings.js";
import * as flame from "./flame.js";
import { amount, duration, percent, plural, setAliases } from "./format.js";
import { actionsFor } from "./frames.js";
import * as graph from "./graph.js";
import { showHelp } from "./help.js";
import { focusView, routeKeys } from "./keys.js";
import * as lists from "./lists.js";
import * as memory from "./memory.js";
import { inPageTerms } from "./notes.js";
import { preference, setPreference, toggleTheme } from "./palette.js";
import { hideTooltip } from "./popups.js";
import * as ranks from "./ranks.js";
import * as search from "./search.js";
import { isSaved } from "./snapshot.js";
import * as source from "./source.js";
import { FILTERS, get, isSnapshot, onChange, set } from "./state.js";
import * as summary from "./summary.js";
import * as timeline from "./timeline.js";
import * as toolbar from "./toolbar.js";
import * as top from "./top.js";
import { treeView } from "./tree.js";

/** @import {ProfileInfo, Status, Summary, View} from "./types.js" */

const POLL_MILLISECONDS = 500;

/** @param {ProfileInfo} info @param {string[]} keys */
const hasLabel = (info, ...keys) => keys.some((key) => info.labels.includes(key));

/** @type {{id: string, label: string, view: View, wide?: boolean,
 *   applies?: (info: ProfileInfo) => boolean}[]} */
const TABS = [
  { id: "", label: "Flame graph", view: flame },
  { id: "top", label: "Top", view: top },
  { id: "tree", label: "Call tree", view: treeView(false) },
  { id: "bottom-up", label: "Bottom-up", view: treeView(true) },
  { id: "graph", label: "Call graph", view: graph, applies: ({ diff }) => !diff && !isSnapshot },
  { id: "source", label: "Source", view: source, wide: true },
  {
    id: "ranks",
    label: "Ranks",
    view: ranks,
    wide: true,
    applies: (info) => hasLabel(info, "rank", "process", "thread"),
  },
  { id: "summary", label: "Summary", view: summary, wide: true },
  { id: "findings", label: "Findings", view: findings, wide: true, applies: findings.areOffered },
  {
    id: "lists",
    label: "Lists",
    view: lists,
    wide: true,
    applies: (info) =>
      !info.diff &&
      (hasLabel(info, "compiling", "package", "type", "callee") ||
        info.metrics.some(({ name }) => name === "task_wall")),
  },
  {
    id: "memory",
    label: "Memory",
    view: memory,
    wide: true,
    applies: (info) => (isSnapshot ? isSaved("memory") : !info.diff && info.has_memory),
  },
];

const title = h("span", { class: "title" });
const totals = h("span", { class: "totals" });
const warnings = button("", () => set({ view: "summary" }), { class: "pill" });
const found = button("", () => set({ view: "findings" }), { class: "pill findings-pill" });
const compare = button("", () => set({ compare: get("compare") ? "" : "previous", finding: "" }), {
  class: "button compare",
});
const notice = h("div", { class: "notice", role: "alert" });
const notes = h("div", { class: "notes" });
const tabs = h("nav", { class: "tabs", role: "tablist" });
const tools = h("div", { class: "tools-slot" });
const stage = h("main", { class: "stage" });

/** @type {ProfileInfo | null} */
let profile = null;
/** @type {Status} */
let status = { generation: 0, notice: "" };
const problems = { server: "", view: "", comparison: "" };
let renders = 0;
/** The `compare` that `profile` was asked with. */
let compared = "";
/** @type {View | null} the last that finished drawing */
let drawnView = null;

function offeredTabs() {
  return TABS.filter(({ applies }) => !applies || (profile && applies(profile)));
}

function showNotice() {
  const stale = profile && status.notice && `Showing the last good profile. ${status.notice}`;
  setChildren(
    notice,
    ...inPageTerms(problems.server || problems.view || stale || problems.comparison),
  );
}

/** @param {unknown} error */
function report(error) {
  if (wasCancelled(error)) return;
  problems.view = error instanceof Error ? error.message : String(error);
  showNotice();
}

/** @param {string} panel */
function togglePanel(panel) {
  hidden[panel] = !hidden[panel];
  setPreference(panel, hidden[panel] ? "hidden" : "shown");
  render();
}

/** @type {Record<string, boolean>} */
const hidden = {
  timeline: preference("timeline") === "hidden",
  details: preference("details") === "hidden",
};

/** @param {ProfileInfo} info */
function drawHeader(info) {
  title.textContent = title.title = info.title;
  document.title = `${info.title} · Auger`;
  setChildren(
    warnings,
    icon("warning"),
    info.unfinished ? "Unfinished recording" : plural(info.warnings.length, "warning"),
  );
  warnings.hidden = !info.warnings.length && !info.unfinished;
  compare.hidden = isSnapshot || !info.has_previous;
  compare.textContent = get("compare") ? "Stop comparing" : "Compare with the run before";
}

/** @param {ProfileInfo} info */
function drawFrame(info) {
  const tab = offeredTabs().find(({ id }) => id === get("view")) ?? TABS[0];
  toolbar.update(info);
  search.followState();
  if (tabs.children.length !== offeredTabs().length || stage.firstChild !== tab.view.element) {
    const hadFocus =
      tabs.contains(document.activeElement) || stage.contains(document.activeElement);
    setChildren(
      tabs,
      ...offeredTabs().map(({ id, label }) =>
        button(label, () => set({ view: id }), {
          class: "tab",
          role: "tab",
          "aria-selected": String(id === tab.id),
        }),
      ),
    );
    setChildren(stage, tab.view.element);
    setChildren(tools, tab.view.tools);
    hideTooltip();
    if (hadFocus || document.activeElement === document.body) focusView();
  }
  timeline.element.hidden =
    hidden.timeline || info.diff || !info.has_timeline || tab.view === memory;
  details.element.hidden = hidden.details || tab.wide === true;
  return tab.view;
}

/** @param {ProfileInfo} info */
async function updateTotals(info) {
  /** @type {Summary} */
  const summary = await ask("summary");
  const { shown, base_shown, total, unit, metric, from_ns, to_ns } = summary;
  const part = shown === total ? "" : ` (${percent(shown, total)})`;
  setChildren(
    totals,
    base_shown !== undefined && `${amount(base_shown, unit)} → `,
    h("b", { "data-value": shown }, amount(shown, unit)),
    `${part} ${metric}`,
    to_ns > from_ns && !info.diff && ` in ${duration(to_ns - from_ns)}`,
  );
  const sentences = summary.notes.filter((note) => !summary.faults?.includes(note));
  if (summary.knows_noise === false)
    sentences.push("The sampling error of these profiles is unknown.");
  else if (info.diff) sentences.push("Noise is that of sampling alone; runs differ too.");
  setChildren(notes, ...inPageTerms(sentences.join(" ")));
  notes.title = notes.textContent;
  problems.comparison = summary.faults?.join(" ") ?? "";
}

/** @param {ProfileInfo} info */
async function updateFindings(info) {
  const offered = findings.areOffered(info);
  const { length } = offered ? (await findings.askFindings()).findings : [];
  found.hidden = !length;
  setChildren(found, icon("finding"), plural(length, "finding"));
  if (offered) await findings.updateBanner();
  else findings.banner.hidden = true;
}

/** After an edit or under another level of detail, the selection is the frame nearest to the old. */
async function followSelection() {
  const asked = get("function");
  const key = (await details.askSelection())?.row?.frame.key;
  if (key && asked === get("function")) set({ function: key }, { minor: true });
}

async function render() {
  if (!profile) return;
  const turn = ++renders;
  document.body.ariaBusy = "true";
  problems.view = "";
  if (compared !== get("compare")) await loadProfile().catch(report);
  if (turn !== renders) return;
  const info = profile;
  const view = drawFrame(info);
  // The server answers in turn, and the view is what the user is waiting for.
  await view.update(info, view !== drawnView).catch(report);
  if (turn !== renders) return;
  drawnView = view;
  const others = [
    search.update(),
    followSelection(),
    updateTotals(info),
    !timeline.element.hidden && timeline.update(info),
    !details.element.hidden && details.update(info),
    updateFindings(info),
  ];
  await Promise.all(others.map((update) => Promise.resolve(update).catch(report)));
  if (turn !== renders) return;
  // What is on screen would be for other filters than the chips say.
  document.body.classList.toggle("failed", problems.view !== "");
  showNotice();
  document.body.ariaBusy = "false";
}

async function loadProfile() {
  const wanted = get("compare");
  /** @type {ProfileInfo} */
  const info = await ask("profile", { ...without(...FILTERS), compare: wanted });
  setAliases(info.aliases);
  drawHeader(info);
  [profile, compared] = [info, wanted];
}

async function poll() {
  try {
    /** @type {Status} */
    const next = await (await request("api/status")).json();
    problems.server = "";
    const changed = next.generation && next.generation !== status.generation;
    if (changed) {
      setGeneration(next.generation);
      await loadProfile();
    }
    status = next;
    if (changed) await render();
    if (!profile)
      setChildren(
        stage,
        emptyState("Waiting for the recording", "It appears here within a second or two."),
      );
  } catch (error) {
    problems.server =
      error instanceof TypeError
        ? "The server has stopped. Run auger web again."
        : String(/** @type {Error} */ (error).message);
  }
  showNotice();
  setTimeout(pollWhenVisible, problems.server ? 6 * POLL_MILLISECONDS : POLL_MILLISECONDS);
}

function pollWhenVisible() {
  if (document.hidden) document.addEventListener("visibilitychange", poll, { once: true });
  else poll();
}

/** @type {Record<string, () => void>} */
const SHORTCUTS = {
  "/": () => search.input.select(),
  "?": showHelp,
  i: flame.toggleInverted,
  c: () => set({ unfold: get("unfold") ? "" : "1" }),
  t: () => togglePanel("timeline"),
  p: () => togglePanel("details"),
  d: toggleTheme,
  Escape: () => set({ [["search", "zoom"].find(get) ?? "function"]: "" }),
};

/** @param {KeyboardEvent} event */
async function onKey(event) {
  const { key } = event;
  const tab = /^\d$/.test(key) && offeredTabs()[(Number(key) + 9) % 10];
  if (tab) return set({ view: tab.id });
  if (Object.hasOwn(SHORTCUTS, key)) {
    event.preventDefault();
    return SHORTCUTS[key]();
  }
  const frame = /^[a-z]$/.test(key) && (await details.askSelection())?.row?.frame;
  if (frame)
    actionsFor(frame)
      .find((action) => action.key === key)
      ?.run();
}

details.element.hidden =
  timeline.element.hidden =
  warnings.hidden =
  found.hidden =
  compare.hidden =
    true;
document.body.prepend(
  h(
    "header",
    { class: "header" },
    h("span", { class: "brand" }, h("i"), "Auger"),
    title,
    totals,
    found,
    warnings,
    compare,
    h("span", { class: "spacer" }),
    search.element,
    !isSnapshot && toolbar.downloadButton(report),
    iconButton("timeline", "Show or hide the timeline (t)", SHORTCUTS.t),
    iconButton("panel", "Show or hide the side panel (p)", SHORTCUTS.p),
    iconButton("theme", "Light or dark (d)", toggleTheme),
    iconButton("keys", "Keys (?)", showHelp),
  ),
  h("div", { class: "toolbar" }, toolbar.controls, toolbar.chips),
  notice,
  timeline.element,
  h("div", { class: "tab-bar" }, tabs, tools),
  findings.banner,
  h("div", { class: "body" }, stage, details.element),
  notes,
);
onChange(render);
addEventListener("refresh", render);
addEventListener("resize", debounced(render, 150));
routeKeys((event) => onKey(event).catch(report));

if (isSnapshot) {
  await loadProfile();
  render();
} else poll();
