// The memory of a device over time, and what holds it at the peak.

import { chart } from "page/common/chart.js";
import { button, element, fill, legend, section, stack, tabs } from "page/common/dom.js";
import { label, PALETTE, themed, valueAxis } from "page/common/pen.js";
import { numberColumn, showColumn, table, textColumn } from "page/common/table.js";
import { bytes, clamp, duration, exactBytes, exactTime, ticks } from "page/common/units.js";

const [LEFT, BOTTOM] = [64, 20];

/** @param {MemoryUse} use @param {number} time @param {string} name @returns {Place} */
const placeAt = ({ capture }, time, name) => ({ capture, from: time, name, kind: "memory" });

/** @param {MemoryUse} use @param {Pen} pen @param {number} width @param {number} height @returns {Mark[]} */
function draw(use, pen, width, height) {
  const { from, to, curves } = use;
  const most = 1.12 * Math.max(1, use.peak[1], ...curves.map(({ peak }) => peak[1]));
  /** @param {number} time */
  const x = (time) => LEFT + ((time - from) / Math.max(to - from, 1)) * (width - LEFT - 4);
  /** @param {number} size */
  const y = (size) => (height - BOTTOM) * (1 - size / most);
  valueAxis(pen, ticks(0, most * 0.97, 5, 1024 ** Math.floor(Math.log2(most) / 10)), y, LEFT, width, exactBytes);
  for (const time of ticks(from, to, (width - LEFT) / 110).filter((time) => x(time) < width - 30))
    label(pen, exactTime(time), x(time), height - 7, "center");
  for (const [place, { points }] of curves.entries()) {
    // A size holds until the next point.
    const line = new Path2D();
    for (const [index, [time, size]] of points.entries()) {
      line.lineTo(x(time), y(size));
      line.lineTo(x(points[index + 1]?.[0] ?? to), y(size));
    }
    Object.assign(pen, { strokeStyle: PALETTE[place], fillStyle: `${PALETTE[place]}14`, lineWidth: 1.5 });
    pen.stroke(line);
    line.lineTo(x(to), y(0));
    line.lineTo(x(points[0][0]), y(0));
    pen.fill(line);
  }
  const [peakTime, peak] = use.peak;
  pen.beginPath();
  pen.arc(x(peakTime), y(peak), 4, 0, 2 * Math.PI);
  pen.fillStyle = themed("--hot");
  pen.fill();
  label(
    pen,
    `${bytes(peak)} at ${duration(peakTime)}`,
    clamp(x(peakTime), LEFT + 60, width - 60),
    y(peak) - 12,
    "center",
    themed("--ink"),
  );

  const times = [...new Set(curves.flatMap(({ points }) => points.map(([time]) => time)))].sort((a, b) => a - b);
  return times.map((time, place) => {
    const sizes = curves.map(({ name, points }) => ({ name, size: points.findLast(([at]) => at <= time)?.[1] }));
    const lines = [
      `At ${duration(time)}`,
      ...sizes.map(({ name, size }) => size !== undefined && `${name} ${bytes(size)}`),
    ];
    return {
      x: x(time),
      y: 2,
      width: x(times[place + 1] ?? to) - x(time),
      height: height - BOTTOM - 2,
      lines,
      place: placeAt(use, time, lines[1] || ""),
    };
  });
}

/** @param {MemoryUse} use @param {Show} show */
function holders(use, show) {
  const groupings = use.holders;
  const body = element("div");
  const choice = tabs(
    groupings.map(([by]) => `By ${by}`),
    (place) => {
      const [, rows] = groupings[place];
      const most = Math.max(...rows.map(([, size]) => size));
      /** @type {Column<Holder>[]} */
      const columns = [
        showColumn(([name]) => placeAt(use, use.peak[0], `Peak, with ${name}`), show),
        textColumn("Holder", ([name]) => name),
        numberColumn("Size", ([, size]) => size, bytes),
        {
          name: "",
          value: ([, size]) => size,
          show: ([, size]) => stack([{ colour: PALETTE[0], share: size / most }]),
        },
      ];
      fill(body, table(rows, columns));
    },
  );
  return element(
    "div",
    element("div.head", element("h3", "Alive at the peak"), element("span.soft"), groupings.length > 1 && choice),
    body,
  );
}

/** @param {MemoryUse} use @param {Show} show */
function device(use, show) {
  const key = use.curves.map(({ name, peak }, place) => ({
    name: `${name}, peak ${bytes(peak[1])} at ${duration(peak[0])}`,
    colour: PALETTE[place],
  }));
  const [time, size] = use.peak;
  const curves = element(
    "div",
    use.curves.length > 0 &&
      chart(`Memory of ${use.name}`, 220, (pen, width, height) => draw(use, pen, width, height), show),
    legend(key),
    button(`Show the peak of ${bytes(size)}`, () => show(placeAt(use, time, `Peak of ${bytes(size)}`))),
  );
  return [curves, use.holders.length > 0 && holders(use, show)];
}

/** @type {Panel} */
export function memoryPanel({ memory, lacks }, show) {
  if (memory.length === 0) return section("memory", "Memory", lacks.memory, []);
  const [body, choice] = [
    element("div.pair"),
    element(
      "select",
      memory.map(({ name }) => element("option", name)),
    ),
  ];
  const update = () => fill(body, device(memory[choice.selectedIndex], show));
  Object.assign(choice, { ariaLabel: "Device", onchange: update });
  update();
  const isSeveral = memory.length > 1;
  return section("memory", "Memory", isSeveral && "the highest peak first", body, isSeveral && choice);
}
