// The tree of modules, as a flame graph and as a table.

import { chart } from "page/common/chart.js";
import { element, fill, section, styled, tabs } from "page/common/dom.js";
import { box, colourOf, fitted, label } from "page/common/pen.js";
import { showColumn, table, timeColumn } from "page/common/table.js";
import { count, duration, percent, sum } from "page/common/units.js";

const LEVEL = 20;
/** @type {[string, "device_ns" | "host_ns" | "idle_ns"][]} */
const MEASURES = [
  ["Device", "device_ns"],
  ["Host", "host_ns"],
  ["Idle", "idle_ns"],
];

/** Each row follows its parent, and its time includes its children's. @param {ModuleRow[]} rows @param {(typeof MEASURES)[number][1]} key @param {Pen} pen @param {number} width @returns {Mark[]} */
function draw(rows, key, pen, width) {
  const whole = Math.max(sum(rows.filter((row) => row.depth === 0).map((row) => row[key])), 1);
  /** The room that is left at each depth. */
  const free = [{ from: 0, to: width }];
  const marks = rows.flatMap((row) => {
    const room = free[row.depth];
    const [x, y, wide] = [room.from, row.depth * LEVEL, Math.min((width * row[key]) / whole, room.to - room.from)];
    room.from += wide;
    free[row.depth + 1] = { from: x, to: x + wide };
    if (wide < 0.5) return [];
    box(pen, colourOf(row.name.replace(/(_\d+| × \d+)$/, ""), true), x, y, Math.max(wide - 1, 0.5), LEVEL - 1);
    label(pen, fitted(pen, `${row.name}  ${duration(row[key])}`, wide - 8), x + 4, y + LEVEL / 2, "left", "#151a26");
    const times = MEASURES.map(
      ([name, other]) => `${name} ${duration(row[other])}${other === key ? `, ${percent(row[key] / whole)}` : ""}`,
    );
    return [{ x, y, width: wide, height: LEVEL - 1, lines: [row.name, ...times, row.path], place: row.place }];
  });
  return marks.sort((a, b) => a.y - b.y || a.x - b.x);
}

/** @type {Panel} */
export function modulesPanel({ modules: { rows, all, note }, lacks }, show) {
  if (rows.length === 0) return section("modules", "Modules", lacks.modules, []);
  const [graph, height] = [element("div"), LEVEL * (1 + Math.max(...rows.map((row) => row.depth))) + 8];
  const measured = MEASURES.filter(([, key]) => key === "host_ns" || rows.some((row) => row[key] > 0));
  const choice = tabs(
    measured.map(([name]) => name),
    (place) => {
      const [name, key] = measured[place];
      fill(
        graph,
        chart(`${name} time by module`, height, (pen, width) => draw(rows, key, pen, width), show),
      );
    },
  );
  const tree = table(rows, [
    showColumn((row) => row.place, show),
    {
      name: "Module",
      value: (row) => row.path,
      show: (row) => styled(element("span", row.name), { paddingLeft: `${14 * row.depth}px` }),
    },
    ...MEASURES.map(([name, key]) => timeColumn(name, (/** @type {ModuleRow} */ row) => row[key])),
  ]);
  return section(
    "modules",
    "Modules",
    note + (all > rows.length ? `; the heaviest ${rows.length} of ${count(all)}` : ""),
    [graph, tree],
    choice,
  );
}
