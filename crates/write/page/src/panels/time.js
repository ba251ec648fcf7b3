// Where the time went: in all, by step and by phase.

import { chart } from "page/common/chart.js";
import { element, section, stack, swatch } from "page/common/dom.js";
import { box, label, themed, valueAxis } from "page/common/pen.js";
import { numberColumn, showColumn, table, timeColumn } from "page/common/table.js";
import { duration, exactTime, percent, ticks } from "page/common/units.js";

/** @type {{ name: string, key: keyof Breakdown, colour: string }[]} */
const PARTS = [
  { name: "Computing", key: "computing_ns", colour: "--computing" },
  { name: "Exposed communication", key: "exposed_ns", colour: "--exposed" },
  { name: "Idle", key: "idle_ns", colour: "--idle" },
];
/** A smaller share would read 0.0%. */
const LEAST_APART = 0.0005;

/** @param {Breakdown} time */
export const timeStack = (time) =>
  stack(PARTS.map(({ key, colour }) => ({ colour, share: time[key] / time.duration_ns })));

/** @type {Panel} */
export function breakdownPanel({ time, mfu, steps, ranks }) {
  if (time.duration_ns === 0) return null;
  const apart = [
    { name: "Set-up", colour: "--line", ns: time.setup_ns },
    { name: "Records lost", colour: "--hot", ns: time.lost_ns },
  ];
  const parts = [
    ...PARTS.map(({ name, key, colour }) => ({ name, colour, ns: time[key] })),
    ...apart.filter(({ ns }) => ns >= LEAST_APART * time.duration_ns),
  ].map((part) => ({ ...part, share: part.ns / time.duration_ns }));
  const figures = parts.map(({ name, colour, ns, share }) =>
    element(
      "div",
      element("span.soft", swatch(colour), name),
      element("b", percent(share)),
      element("span.soft", duration(ns)),
    ),
  );
  /** @param {string} name @param {string} value */
  const figure = (name, value) => element("div", element("span.soft", name), element("b", value));
  const step = steps.shown.length > 1 && figure("Median step", duration(steps.median_ns));
  const note = duration(time.duration_ns) + (ranks.all > 1 ? " on the mean device" : "");
  const all = element("div.figures", figures, step, mfu != null && figure("MFU", percent(mfu)));
  return section("time", "Where the time went", note, [stack(parts), all]);
}

/** @param {StepRow[]} steps @param {Pen} pen @param {number} width @param {number} height @returns {Mark[]} */
function drawSteps(steps, pen, width, height) {
  const [left, bottom, most] = [56, height - 22, Math.max(1, ...steps.map((step) => step.duration_ns))];
  const pitch = Math.min((width - left) / steps.length, 72);
  const gap = pitch > 4 ? pitch * 0.2 : 0;
  const labelEvery = Math.ceil((14 + 7 * `${steps[steps.length - 1].step}`.length) / pitch);
  /** @param {number} time */
  const y = (time) => bottom - (time / most) * (bottom - 6);
  valueAxis(pen, ticks(0, most, 4), y, left, width, exactTime);
  return steps.map((step, place) => {
    const x = left + place * pitch;
    let below = 0;
    for (const { key, colour } of PARTS) {
      below += step[key];
      box(pen, themed(colour), x + gap / 2, y(below), pitch - gap, y(0) - y(step[key]));
    }
    if (step.phase === "prefill" || step.phase === "mixed")
      box(pen, themed(`--${step.phase}`), x, bottom + 2, pitch, 4);
    const fits = x + pitch / 2 + 3.5 * `${step.step}`.length < width;
    if (place % labelEvery === 0 && fits) label(pen, `${step.step}`, x + pitch / 2, height - 7, "center");
    const phase = step.phase && step.phase !== "step" ? ` (${step.phase})` : "";
    const lines = [
      `Step ${step.step}${phase}: ${duration(step.duration_ns)}`,
      ...PARTS.map(({ name, key }) => `${name} ${duration(step[key])}`),
    ];
    return { x, y: 2, width: pitch, height: bottom - 2, lines, place: step.place };
  });
}

/** @type {Panel} */
export function stepsPanel({ steps: { shown, run } }, show) {
  if (shown.every((step) => step.duration_ns === 0)) return null;
  const bars = chart("Time of each step", 130, (pen, width, height) => drawSteps(shown, pen, width, height), show);
  return section("steps", "Steps", run > 1 && `the slowest of every ${run}`, bars);
}

/** @type {Panel} */
export function phasesPanel({ phases }, show) {
  if (phases.every(({ phase }) => phase === "step")) return null;
  const rows = table(phases, [
    showColumn((row) => row.place, show),
    { name: "Phase", value: (row) => row.phase },
    numberColumn("Steps", (row) => row.steps),
    numberColumn("Tokens", (row) => row.tokens),
    timeColumn("Median step", (row) => row.p50_ns),
    numberColumn("MFU", (row) => row.mfu, percent),
  ]);
  return section("phases", "Phases", "a step is compared only with those of its own phase", rows);
}
