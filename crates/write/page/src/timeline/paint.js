// Draws the lanes: blocks, curves, and what is known of the time between them.

import { box, colourOf, fitted, hatch, label, themed } from "page/common/pen.js";
import { bytes, count, partitionPoint } from "page/common/units.js";
import { lightKey, lightOf } from "page/timeline/light.js";

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */
/** @typedef {(time: number) => number} Scale */

const DARK_INK = "#151a26";
/** @type {TrackKind[]} */
const ON_DEVICE = ["kernels", "collectives", "stream"];

/** @type {Map<string, string>} */
const colours = new Map();

/** @param {Block} block */
function fillOf({ name, tone }) {
  if (tone === "collective") return themed("--exposed");
  if (tone === "task") return themed("--idle");
  if (tone === "step") return themed(/prefill$/.test(name) ? "--prefill" : /mixed$/.test(name) ? "--mixed" : "--step");
  const colour = colours.get(tone + name) ?? colourOf(name, tone === "host");
  colours.set(tone + name, colour);
  return colour;
}

/** @param {Block} block */
function inkOf({ tone, busy }) {
  if (busy < 0.5 || tone === "step" || tone === "task") return themed("--ink");
  return tone === "device" ? "#fff" : DARK_INK;
}

/** @param {number} busy */
const shade = (busy) => Math.min(1, 0.3 + 0.7 * busy);

/** @param {{ name: string, count?: number }} block */
export const titleOf = ({ name, count: events = 1 }) => (events > 1 ? `${name} and ${count(events - 1)} more` : name);
/** @param {Track} track @param {number} value */
export const valueText = (track, value) => (track.kind === "memory" ? bytes(value) : count(value));

/** A Python frame is known by its function, which comes last. @param {string} name */
const shortName = (name) => name.replace(/^.*\/(?=[^/]*\(\d+\): )/, "");

/** @param {Pen} pen @param {Block[]} blocks @param {Strip} strip @param {Scale} x @param {number} y */
function paintBlocks(pen, blocks, strip, x, y) {
  const height = strip.height > 4 ? strip.height - 1 : strip.height;
  const isPath = strip.of.kind === "path";
  // Blocks narrower than a pixel share it. It has the colour of the longest, and is as dark as it is busy.
  let pixel = { x: -1, busy: 0, most: -1, colour: "" };
  const flush = () => pixel.x >= 0 && box(pen, pixel.colour, pixel.x, y, 1, height, shade(pixel.busy));
  for (const block of blocks) {
    const from = x(block.start);
    const width = x(block.end) - from;
    const colour = isPath ? themed("--hot") : fillOf(block);
    if (width < 1) {
      if (pixel.x !== Math.floor(from)) {
        flush();
        pixel = { x: Math.floor(from), busy: 0, most: -1, colour };
      }
      pixel.busy += width * block.busy;
      if (width > pixel.most) [pixel.most, pixel.colour] = [width, colour];
      continue;
    }
    const [left, right] = [Math.round(from), Math.round(from + width)];
    const gap = width > 4 && (block.count === 1 || width > 16) ? 1 : 0;
    box(pen, colour, left, y, Math.max(right - left - gap, 1), height, shade(block.busy));
    if (block.count > 1 && width > 16) hatch(pen, "#fff5", left, y, width - 1, height);
    if (width < 22 || height < 12) continue;
    const text = fitted(pen, titleOf({ ...block, name: shortName(block.name) }), width - 6);
    if (text) label(pen, text, from + width / 2, y + height / 2 + 0.5, "center", isPath ? "#fff" : inkOf(block));
  }
  flush();
}

/** @param {Pen} pen @param {LaneData} data @param {Strip} strip @param {Scale} x @param {number} y @param {number} end */
function paintCurve(pen, { samples, peak }, strip, x, y, end) {
  /** @param {number} value */
  const level = (value) => y + strip.height - (peak > 0 ? Math.max(value, 0) / peak : 0) * (strip.height - 2);
  const outline = new Path2D();
  outline.moveTo(x(samples[0][0]), level(0));
  for (const [place, [time, most, last]] of samples.entries()) {
    const next = x(samples[place + 1]?.[0] ?? Math.max(end, time));
    const turn = Math.min(x(time) + 1, next);
    for (const [at, value] of [
      [x(time), most],
      [turn, most],
      [turn, last],
      [next, last],
    ])
      outline.lineTo(at, level(value));
  }
  outline.lineTo(x(Math.max(end, samples[samples.length - 1][0])), level(0));
  [pen.fillStyle, pen.strokeStyle, pen.lineWidth, pen.globalAlpha] = [
    themed("--computing"),
    themed("--computing"),
    1,
    0.3,
  ];
  pen.fill(outline);
  pen.globalAlpha = 1;
  pen.stroke(outline);
  label(pen, `up to ${valueText(strip.of, peak)}`, x(-Infinity) + 4, y + strip.height / 2, "left", themed("--ink"));
}

/** The holes of a rank that lie on a track. @param {Rank} rank @param {Track} track */
export function holesOn(rank, track) {
  return ON_DEVICE.includes(track.kind)
    ? (rank.outline?.holes ?? []).filter((hole) => hole.device === track.device)
    : [];
}

/** The longest idle gaps of a rank that lie on a track. @param {Timeline} timeline @param {Strip} strip */
export function gapsOn(timeline, { capture, of }) {
  return of.kind === "kernels" ? timeline.gaps.filter((gap) => gap.capture === capture && gap.track === of.key) : [];
}

/** Fades a strip, with those that it lies over, wherever the critical path is not on them. @param {Pen} pen @param {Timeline} timeline @param {Row} row @param {Strip} strip @param {Scale} x @param {number} y */
function veil(pen, timeline, row, strip, x, y) {
  if (!lightKey(strip)) return;
  const lanes = strip.isOverlaid ? row.strips.filter((other) => other.of === strip.of) : [strip];
  const lights = lanes.flatMap((lane) => lightOf(row.rank, lane));
  const lit = lights.flatMap((light) => timeline.windows.of(light)?.blocks ?? []).sort((a, b) => a.start - b.start);
  let reached = x(-Infinity);
  for (const { start, end } of [...lit, { start: Infinity, end: Infinity }]) {
    if (x(start) - reached >= 1) box(pen, themed("--card"), reached, y, x(start) - reached, strip.height, 0.78);
    reached = Math.max(reached, x(end));
  }
}

/** @param {Pen} pen @param {Timeline} timeline @param {Row} row @param {number} top */
export function paintRow(pen, timeline, row, top) {
  const { view, ranks, windows } = timeline;
  const shift = ranks.shift(row.rank.capture);
  /** @type {Scale} */
  const x = (time) => view.clampedX(time + shift);
  if (row.kind === "rank") box(pen, themed("--line"), 0, top, view.width, 1);
  if (row.strips.length === 0)
    box(pen, themed("--well"), 0, top + 1, view.width, row.height - 1, row.kind === "rank" ? 1 : 0.55);
  if (row.kind === "rank" && row.strips.length === 0) {
    const { outline } = row.rank;
    const note = ranks.isStale(row.rank)
      ? "Reading…"
      : (outline?.loss ?? (row.isOpen ? "" : "No kernels. Unfold it for its other tracks."));
    label(
      pen,
      note.replace(/\s+/g, " "),
      view.left + 6,
      top + row.height / 2 + 1,
      "left",
      themed(outline?.loss ? "--hot" : "--soft"),
    );
  }
  for (const [place, strip] of row.strips.entries()) {
    const [data, y] = [windows.of(strip), top + strip.top];
    for (const gap of strip.isOverlaid ? [] : gapsOn(timeline, strip)) {
      box(pen, themed("--hot"), x(gap.start), y, x(gap.end) - x(gap.start), strip.height, 0.13);
    }
    if (data?.samples.length) paintCurve(pen, data, strip, x, y, row.rank.outline?.extent?.end ?? 0);
    if (data?.blocks.length) {
      const first = partitionPoint(data.blocks, (block) => block.end + shift < view.from);
      const last = partitionPoint(data.blocks, (block) => block.start + shift <= view.to);
      paintBlocks(pen, data.blocks.slice(first, last), strip, x, y);
    }
    if (row.strips[place + 1]?.isOverlaid) continue;
    if (ranks.showsPath) veil(pen, timeline, row, strip, x, y);
    for (const hole of holesOn(row.rank, strip.of).filter(
      (hole) => hole.end + shift >= view.from && hole.start + shift <= view.to,
    )) {
      const width = Math.max(x(hole.end) - x(hole.start), 2);
      hatch(pen, themed("--hot"), x(hole.start), y, width, strip.height);
      if (width > 70 && strip.height > 12)
        label(pen, "Data lost", x(hole.start) + width / 2, y + strip.height / 2, "center", themed("--ink"));
    }
  }
}
