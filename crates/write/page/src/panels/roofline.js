// Each shape's rate against its operations per byte, under the chip's peaks.

import { chart } from "page/common/chart.js";
import { legend, section } from "page/common/dom.js";
import { box, colourOf, label, themed, valueAxis } from "page/common/pen.js";
import { count, duration, percent, threeDigits } from "page/common/units.js";

const [LEFT, BOTTOM] = [56, 32];

/** @param {GroupRow} row */
const intensity = (row) => (row.flops ?? 0) / (row.bytes ?? 1);

/** A logarithmic scale from one pixel to another, with room around some values. @param {number[]} values @param {number} from @param {number} to */
function logarithmic(values, from, to) {
  const [least, most] = [Math.min(...values) / 2.5, Math.max(...values) * 2];
  const factors = most / least > 1000 ? [1] : [1, 2, 5];
  const powers = Array.from(
    { length: Math.ceil(Math.log10(most / least)) + 1 },
    (_, place) => 10 ** (Math.floor(Math.log10(least)) + place),
  );
  const ticks = powers
    .flatMap((power) => factors.map((factor) => factor * power))
    .filter((tick) => least <= tick && tick <= most);
  /** @param {number} value */
  const at = (value) => from + ((to - from) * Math.log(value / least)) / Math.log(most / least);
  return { least, most, ticks, at };
}

/** @param {number} value */
const tickText = (value) => (value >= 1 ? count(value) : `${Number(value.toPrecision(1))}`);

/** @param {Answers["roofline"]} roofline @param {Pen} pen @param {number} width @param {number} height @returns {Mark[]} */
function draw({ rows, peak_tflops: peak, peak_gb_per_s: bandwidth }, pen, width, height) {
  const ridge = peak && bandwidth ? [(1000 * peak) / bandwidth] : [];
  const x = logarithmic([...rows.map(intensity), ...ridge], LEFT, width - 8);
  const y = logarithmic([...rows.map((row) => row.tflops ?? 1), ...(peak ? [peak] : [])], height - BOTTOM, 16);
  valueAxis(pen, y.ticks, y.at, LEFT, width, tickText);
  for (const tick of x.ticks) {
    box(pen, themed("--line"), Math.round(x.at(tick)), 16, 1, height - BOTTOM - 16);
    label(pen, tickText(tick), x.at(tick), height - BOTTOM + 10, "center");
  }
  label(pen, "TFLOPS", 4, 7);
  label(pen, "FLOP per byte", (LEFT + width) / 2, height - 7, "center");
  if (peak) {
    const first = bandwidth ? Math.max(x.least, (1000 * y.least) / bandwidth) : x.least;
    pen.beginPath();
    for (const value of [first, ...ridge, x.most])
      pen.lineTo(x.at(value), y.at(Math.min(peak, bandwidth ? (value * bandwidth) / 1000 : peak)));
    [pen.strokeStyle, pen.lineWidth] = [themed("--ink"), 1.5];
    pen.stroke();
    label(pen, `${threeDigits(peak)} TFLOPS in FP16`, width - 10, y.at(peak) - 9, "right", themed("--ink"));
  }
  const heaviest = Math.max(...rows.map((row) => row.total_ns));
  const marks = rows.map((row) => {
    const [across, up, radius] = [
      x.at(intensity(row)),
      y.at(row.tflops ?? 1),
      3 + 11 * Math.sqrt(row.total_ns / heaviest),
    ];
    pen.beginPath();
    pen.arc(across, up, radius, 0, 2 * Math.PI);
    [pen.fillStyle, pen.strokeStyle, pen.lineWidth, pen.globalAlpha] = [colourOf(row.type), themed("--card"), 1, 0.85];
    pen.fill();
    pen.globalAlpha = 1;
    pen.stroke();
    const lines = [
      `${row.type} ${row.input_shapes ?? ""}`,
      `${threeDigits(row.tflops ?? 0)} TFLOPS at ${threeDigits(intensity(row))} FLOP per byte`,
      row.peak_share != null && `${percent(row.peak_share)} of the roofline`,
      `${duration(row.total_ns)} in ${count(row.count)} run${row.count === 1 ? "" : "s"}`,
    ];
    return { x: across - 3, y: up - 3, width: 6, height: 6, lines, place: row.place };
  });
  return marks.sort((a, b) => a.x - b.x);
}

/** @type {Panel} */
export function rooflinePanel({ roofline, lacks }, show) {
  if (roofline.rows.length === 0) return section("roofline", "Roofline", lacks.shapes, []);
  const unknown = !roofline.peak_tflops ? "--peak-tflops" : !roofline.peak_gb_per_s && "--peak-bandwidth";
  const note = `a circle is a shape, and its area is its time${unknown ? `; ${unknown} gives the peak that is not known` : ""}`;
  const types = [...new Set(roofline.rows.map((row) => row.type))]
    .slice(0, 12)
    .map((name) => ({ name, colour: colourOf(name) }));
  return section("roofline", "Roofline", note, [
    chart("Roofline", 280, (pen, width, height) => draw(roofline, pen, width, height), show),
    legend(types),
  ]);
}
