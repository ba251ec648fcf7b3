// Ranks side by side: heat maps, who waits for whom, and the parallel groups.

import { chart } from "page/common/chart.js";
import { element, fill, section, tabs } from "page/common/dom.js";
import { box, label, themed } from "page/common/pen.js";
import { numberColumn, showColumn, table, textColumn, timeColumn } from "page/common/table.js";
import { clamp, count, duration, percent, threeDigits } from "page/common/units.js";
import { timeStack } from "page/panels/time.js";

const TOP = 34;

/** Waits are hot by their size. A part of a step is hot by how far it lies above that step's least. @param {HeatMap} map @param {Answers} answers */
function heats({ name, columns, cells }, { time, steps }) {
  const least = columns.map((_, column) =>
    Math.min(...cells.flatMap((cell, place) => (place % columns.length === column ? (cell ?? []) : []))),
  );
  const above = cells.map((cell, place) =>
    cell == null ? 0 : cell - (name === "Waiting" ? 0 : least[place % columns.length]),
  );
  // Differences that are small beside a step stay pale.
  const scale = Math.max(...above, 0.1 * (name === "Waiting" ? time.duration_ns : steps.median_ns || time.duration_ns));
  return above.map((excess) => excess / scale);
}

/** @param {HeatMap} map @param {Answers} answers @param {Show} show */
function heatMap(map, answers, show) {
  const { name, rows, columns, cells, places } = map;
  const [isWaiting, heat] = [name === "Waiting", heats(map, answers)];
  const [left, tall] = [44 + 7 * Math.max(...rows.map((row) => row.length)), clamp(300 / rows.length, 6, 36)];
  /** @param {Pen} pen @param {number} width @returns {Mark[]} */
  const draw = (pen, width) => {
    const wide = (width - left) / columns.length;
    const gap = Math.min(wide, tall) > 12 ? 2 : 0.5;
    const every = Math.ceil((10 + 7 * Math.max(...columns.map((column) => column.length))) / wide);
    label(pen, isWaiting ? "waited for rank" : "step", (left + width) / 2, 7, "center");
    for (let place = 0; place < columns.length; place += every)
      label(pen, columns[place], left + (place + 0.5) * wide, TOP - 10, "center");
    for (let place = 0; place < rows.length; place += Math.ceil(13 / tall))
      label(pen, `rank ${rows[place]}`, left - 8, TOP + (place + 0.5) * tall, "right");
    return cells.flatMap((cell, place) => {
      const [row, column] = [Math.floor(place / columns.length), place % columns.length];
      const [x, y] = [left + column * wide, TOP + row * tall];
      box(pen, themed("--well"), x, y, wide - gap, tall - gap);
      box(pen, themed("--hot"), x, y, wide - gap, tall - gap, 0.8 * heat[place]);
      if (cell == null) return [];
      if (wide > 52 && tall > 15) label(pen, duration(cell), x + wide / 2, y + tall / 2, "center", themed("--ink"));
      const lines = [
        `Rank ${rows[row]} ${isWaiting ? "waited for rank" : "in step"} ${columns[column]}`,
        `${name} ${duration(cell)}`,
      ];
      const [capture, from, to] = places[place] ?? [];
      return [
        {
          x,
          y,
          width: wide - gap,
          height: tall - gap,
          lines,
          place: { capture, from, to, name: lines[0], kind: isWaiting ? "collectives" : "steps" },
        },
      ];
    });
  };
  return chart(`${name} by rank`, TOP + rows.length * tall + 4, draw, show);
}

/** @type {Panel} */
export function ranksPanel(answers, show) {
  const { heat, ranks } = answers;
  if (heat.length === 0) return null;
  const map = element("div");
  const choice = tabs(
    heat.map(({ name }) => name),
    (place) => fill(map, heatMap(heat[place], answers, show)),
  );
  const rows = table(ranks.rows, [
    showColumn((row) => row.place, show),
    { name: "Rank", kind: "number", value: (row) => row.label },
    { name: "Time", value: (row) => row.computing_ns, show: timeStack },
    timeColumn("Computing", (row) => row.computing_ns),
    timeColumn("Others waited", (row) => row.kept_waiting_ns),
    timeColumn("It waited", (row) => row.waited_ns),
    numberColumn("Mostly for", (row) => row.waits_for, String),
  ]);
  const note = ranks.all > ranks.rows.length && `the table has ${ranks.rows.length} of ${count(ranks.all)}`;
  return section("ranks", "Rank by rank", note, element("div.pair", map, rows), choice);
}

/** @type {Panel} */
export function groupsPanel({ groups }, show) {
  const rows = table(groups, [
    showColumn((row) => row.place, show),
    { name: "Role", value: (row) => row.role },
    textColumn(
      "Ranks",
      ({ ranks }) => ranks.slice(0, 16).join(", ") + (ranks.length > 16 ? ` and ${count(ranks.length - 16)} more` : ""),
    ),
    timeColumn("Waiting", (row) => row.wait_ns),
    timeColumn("Transfer", (row) => row.transfer_ns),
    numberColumn("Bus GB/s", (row) => row.bus_gb_per_s, threeDigits),
    numberColumn("Bubble", (row) => row.bubble, percent),
  ]);
  const note = groups.some((row) => row.unsplit) && "not all ranks are profiled, so transfer may hide waiting for them";
  return groups.length > 0 && section("groups", "Parallel groups", note, rows);
}
