// Puts the viewer together.

import { element, embedded, fill, isShortcut, messageOf, section } from "page/common/dom.js";
import { count, exactTime } from "page/common/units.js";
import { findingsPanel, healthBadge, healthPanel } from "page/panels/findings.js";
import { gapSpans, gapsPanel, idlePanel } from "page/panels/idle.js";
import { collectivesPanel, kernelsPanel, pipesPanel } from "page/panels/kernels.js";
import { memoryPanel } from "page/panels/memory.js";
import { modulesPanel } from "page/panels/modules.js";
import { groupsPanel, ranksPanel } from "page/panels/ranks.js";
import { rooflinePanel } from "page/panels/roofline.js";
import { breakdownPanel, phasesPanel, stepsPanel } from "page/panels/time.js";
import { listenToKeys } from "page/timeline/keys.js";
import { showOn } from "page/timeline/show.js";
import { Timeline } from "page/timeline/timeline.js";
import { addressOf, restore } from "page/viewer/address.js";
import { detailsPanel } from "page/viewer/details.js";
import { Drawer } from "page/viewer/drawer.js";
import { ask, serverSource } from "page/viewer/server.js";
import { SqlBox } from "page/viewer/sql.js";

/** The panels about the whole job, and what each says when it has nothing. @type {[string, Panel[], string][]} */
const JOB_PANELS = [
  ["Findings", [findingsPanel], "Nothing stands out."],
  ["Steps", [breakdownPanel, stepsPanel, phasesPanel], "No device ran a kernel or a collective."],
  ["Modules", [modulesPanel], ""],
  ["Kernels", [kernelsPanel, collectivesPanel, pipesPanel], ""],
  ["Roofline", [rooflinePanel], ""],
  ["Idle", [idlePanel, gapsPanel], "No device was idle."],
  ["Memory", [memoryPanel], ""],
  ["Cluster", [ranksPanel, groupsPanel], "This profile has only one device."],
  ["Health", [healthPanel], ""],
];
const RANGE_PANELS = [breakdownPanel, kernelsPanel, collectivesPanel, idlePanel];
/** Browsers limit how often a page may change its address. */
const ADDRESS_DELAY = 200;

/** @type {{ title: string, captures: Capture[], views: string[] }} */
const { title, captures, views } = embedded();
const timeline = new Timeline(serverSource(captures));
const show = showOn(timeline);
const [status, badge] = [element("span.soft"), element("span")];
const range = element("div");
const bodies = new Map(JOB_PANELS.map(([name]) => [name, element("div", element("p.soft", "Reading the ranks…"))]));
const sql = new SqlBox(show, views, () => keepAddress());
/** @type {Map<string, () => Child>} */
const panels = new Map([
  ["Selection", () => /** @type {Child} */ (detailsPanel(timeline))],
  ["Range", () => range],
]);
for (const [name, body] of [...bodies, /** @type {const} */ (["SQL", sql.element])]) panels.set(name, () => body);
const drawer = new Drawer(panels, "Findings", () => keepAddress());
const parts = { timeline, drawer, sql };

let [addressTimer, isRestoring] = [0, true];
function keepAddress() {
  clearTimeout(addressTimer);
  addressTimer = setTimeout(() => isRestoring || history.replaceState(null, "", addressOf(parts)), ADDRESS_DELAY);
}

async function followAddress() {
  isRestoring = true;
  await timeline.attempt(() => restore(parts, location.hash));
  isRestoring = false;
}

let rangeRequest = new AbortController();
/** A range that a panel led to has a name. It leaves that panel open. */
async function summarizeRange() {
  const { marked, ranks } = timeline;
  rangeRequest.abort();
  rangeRequest = new AbortController();
  const { signal } = rangeRequest;
  if (!marked || marked.end === marked.start)
    return fill(range, element("p.soft", "Drag on the timeline, or press M, to see what is in a range."));
  fill(range, element("p.soft", "Summing up the range…"));
  if (!marked.name) drawer.open("Range");
  try {
    const chosen = marked.captures.flatMap((capture) => ranks.byCapture.get(capture) ?? []);
    if (ranks.align !== "clock") for (const rank of chosen) await ranks.read(rank);
    const windows = chosen.map(({ capture }) => ({
      capture,
      from: Math.round(marked.start - ranks.shift(capture)),
      to: Math.round(marked.end - ranks.shift(capture)),
    }));
    /** @type {Answers} */
    const answers = await ask("range", { windows }, signal);
    const head = section(
      "range",
      `${exactTime(marked.start)} to ${exactTime(marked.end)}`,
      `what starts in it: ${answers.extent}`,
      [],
    );
    fill(range, head, answers.ranks.all > 0 && RANGE_PANELS.map((panel) => panel(answers, show)));
  } catch (error) {
    if (!signal.aborted) fill(range, element("p.problem", messageOf(error)));
  }
}

/** It reads every rank, so it waits until the first picture is drawn. */
async function summarizeJob() {
  const showProgress = async () => {
    const read = await ask("progress", {}).catch(() => 0);
    if (!badge.hasChildNodes()) status.textContent = `Reading the ranks: ${count(read)} of ${count(captures.length)}`;
  };
  const timer = setInterval(showProgress, 700);
  try {
    /** @type {Answers} */
    const answers = await ask("summary", {});
    for (const [name, some, nothing] of JOB_PANELS) {
      const made = some.map((panel) => panel(answers, show)).filter(Boolean);
      fill(bodies.get(name) ?? range, made.length > 0 ? made : element("p.soft", nothing));
    }
    status.textContent = [answers.chip, answers.extent].filter(Boolean).join(" · ");
    fill(badge, Object.assign(healthBadge(answers), { onclick: () => drawer.open("Health") }));
    timeline.gaps = gapSpans(answers);
    timeline.redraw();
  } catch (error) {
    for (const body of bodies.values()) fill(body, element("p.problem", messageOf(error)));
  }
  clearInterval(timer);
}

let isSummarizing = false;
timeline.addEventListener("frame", () => {
  keepAddress();
  if (isSummarizing || timeline.element.ariaBusy === "true") return;
  isSummarizing = true;
  summarizeJob();
});
timeline.addEventListener("mark", summarizeRange);
timeline.addEventListener("select", () => {
  // A row of a panel that led here stays in view, so that the next row can be tried.
  if (timeline.selected && !timeline.isShowing) drawer.open("Selection", drawer.isOpen);
  else if (drawer.current === "Selection") drawer.refresh();
});
listenToKeys(timeline, document.body);
document.body.addEventListener("keydown", (event) => {
  if (
    event.key === "q" &&
    !isShortcut(event) &&
    !(/** @type {Element} */ (event.target).closest("input, textarea, select"))
  )
    drawer.toggle();
});
addEventListener("hashchange", followAddress);

const header = element(
  "header",
  element("b", "npuprof"),
  element("h1", title),
  status,
  badge,
  timeline.toolbar.element,
);
document.body.prepend(element("main", header, timeline.element, drawer.splitter, drawer.element));
document.title = `${title} · npuprof`;
drawer.open(drawer.current);
timeline.canvas.focus({ focusVisible: false });
followAddress();
