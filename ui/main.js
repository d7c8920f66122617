// Puts the page together, and keeps it in step with the URL and with the server's files.

import { ask, request, setGeneration, wasCancelled } from "./api.js";
import * as details from "./details.js";
import { button, debounced, emptyState, h, icon, iconButton, setChildren } from "./dom.js";
import * as flame from "./flame.js";
import { amount, duration, percent, plural } from "./format.js";
import { actionsFor } from "./frames.js";
import * as graph from "./graph.js";
import { showHelp } from "./help.js";
import { preference, setPreference, toggleTheme } from "./palette.js";
import { hideTooltip } from "./popups.js";
import * as ranks from "./ranks.js";
import * as source from "./source.js";
import { add, get, getSpan, isSnapshot, onChange, set } from "./state.js";
import * as summary from "./summary.js";
import * as timeline from "./timeline.js";
import * as toolbar from "./toolbar.js";
import * as top from "./top.js";
import { treeView } from "./tree.js";

/** @import {ProfileInfo, Status, Summary, View} from "./types.js" */

const POLL_MILLISECONDS = 500;

/** @type {{id: string, label: string, view: View, basic?: boolean, wide?: boolean}[]} */
const TABS = [
  { id: "", label: "Flame graph", view: flame, basic: true },
  { id: "top", label: "Top", view: top, basic: true },
  { id: "tree", label: "Call tree", view: treeView(false) },
  { id: "bottom-up", label: "Bottom-up", view: treeView(true) },
  { id: "graph", label: "Call graph", view: graph },
  { id: "source", label: "Source", view: source, basic: true, wide: true },
  { id: "ranks", label: "Ranks", view: ranks, wide: true },
  { id: "summary", label: "Summary", view: summary, basic: true, wide: true },
];

const title = h("span", { class: "title" });
const totals = h("span", { class: "totals" });
const warnings = button("", () => set({ view: "summary" }), { class: "pill" });
const notice = h("div", { class: "notice", role: "alert" });
const notes = h("div", { class: "notes" });
const tabs = h("nav", { class: "tabs", role: "tablist" });
const tools = h("div", { class: "tools-slot" });
const search = h("input", {
  type: "search",
  placeholder: "Search",
  "aria-label": "Search",
  spellcheck: "false",
});
const stage = h("main", { class: "stage" });

/** @type {ProfileInfo | null} */
let profile = null;
/** @type {Status} */
let status = { generation: 0, notice: "" };
const problems = { server: "", view: "" };
let renders = 0;

function offeredTabs() {
  const limited = isSnapshot || profile?.diff;
  const parallel = profile?.labels.some((key) => ["rank", "process", "thread"].includes(key));
  return TABS.filter(({ id, basic }) => (basic || !limited) && (id !== "ranks" || parallel));
}

function showNotice() {
  const stale = profile && status.notice && `Showing the last good profile. ${status.notice}`;
  notice.textContent = problems.server || problems.view || stale || "";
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
}

/** @param {ProfileInfo} info */
function drawFrame(info) {
  const tab = offeredTabs().find(({ id }) => id === get("view")) ?? TABS[0];
  if (!isSnapshot) toolbar.update(info);
  if (document.activeElement !== search) search.value = get("search");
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
  timeline.element.hidden = hidden.timeline || isSnapshot || info.diff || !info.has_timeline;
  details.element.hidden = hidden.details || tab.wide === true;
  return tab.view;
}

function focusView() {
  /** @type {HTMLElement | null} */ (stage.querySelector("[tabindex='0']"))?.focus({
    preventScroll: true,
  });
}

/** @param {ProfileInfo} info */
async function updateTotals(info) {
  /** @type {Summary} */
  const { shown, total, unit, metric, notes: sentences } = await ask("summary");
  const part = shown === total ? "" : ` (${percent(shown, total)})`;
  const [from, to] = getSpan("time") ?? [0, info.duration_ns];
  const elapsed = Math.min(to, info.duration_ns) - from;
  setChildren(
    totals,
    h("b", { "data-value": shown }, amount(shown, unit)),
    `${part} ${metric}`,
    elapsed > 0 && ` in ${duration(elapsed)}`,
  );
  notes.textContent = notes.title = sentences.join(" ");
}

async function render() {
  const info = profile;
  if (!info) return;
  const turn = ++renders;
  document.body.ariaBusy = "true";
  problems.view = "";
  const view = drawFrame(info);
  // The server answers in turn, and the view is what the user is waiting for.
  await view.update(info).catch(report);
  if (turn !== renders) return;
  const others = [
    updateTotals(info),
    !details.element.hidden && details.update(info),
    !timeline.element.hidden && timeline.update(),
  ];
  await Promise.all(others.map((update) => Promise.resolve(update).catch(report)));
  if (turn !== renders) return;
  // What is on screen would be for other filters than the chips say.
  document.body.classList.toggle("failed", problems.view !== "");
  showNotice();
  document.body.ariaBusy = "false";
}

async function loadProfile() {
  /** @type {ProfileInfo} */
  const info = await ask("profile");
  drawHeader(info);
  profile = info;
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
  "/": () => search.select(),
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
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (target instanceof Element && target.closest("input, select, dialog")) return;
  const tab = /^[1-9]$/.test(key) && offeredTabs()[Number(key) - 1];
  if (tab) return set({ view: tab.id });
  if (Object.hasOwn(SHORTCUTS, key)) {
    event.preventDefault();
    return SHORTCUTS[key]();
  }
  const frame = /^[a-z]$/.test(key) && (await details.selectedFrame());
  if (frame)
    actionsFor(frame)
      .find((action) => action.key === key)
      ?.run();
}

search.addEventListener(
  "input",
  debounced(() => set({ search: search.value }, { minor: true }), 80),
);
search.addEventListener("keydown", (event) => {
  const text = search.value;
  if (event.key !== "Escape" && (event.key !== "Enter" || isSnapshot || !text)) return;
  search.value = "";
  focusView();
  set({ search: "" }, { minor: true });
  if (event.key === "Enter") add("focus", `(?i)${text}`);
});

details.element.hidden = timeline.element.hidden = warnings.hidden = true;
document.body.prepend(
  h(
    "header",
    { class: "header" },
    h("span", { class: "brand" }, h("i"), "Auger"),
    title,
    totals,
    warnings,
    h("span", { class: "spacer" }),
    !isSnapshot && toolbar.downloadButton(report),
    !isSnapshot && iconButton("timeline", "Show or hide the timeline (t)", SHORTCUTS.t),
    iconButton("panel", "Show or hide the side panel (p)", SHORTCUTS.p),
    iconButton("theme", "Light or dark (d)", toggleTheme),
    iconButton("keys", "Keys (?)", showHelp),
  ),
  h("div", { class: "toolbar", hidden: isSnapshot }, toolbar.controls, toolbar.chips),
  notice,
  timeline.element,
  h(
    "div",
    { class: "tab-bar" },
    tabs,
    tools,
    h("label", { class: "search" }, icon("search"), search),
  ),
  h("div", { class: "body" }, stage, details.element),
  notes,
);
onChange(render);
addEventListener("refresh", render);
addEventListener("resize", debounced(render, 150));
addEventListener("keydown", (event) => onKey(event).catch(report));

if (isSnapshot) {
  await loadProfile();
  render();
} else poll();
