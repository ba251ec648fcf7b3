// Draws what lies over the lanes: the ruler, the marked range, the selection and its arrows.

import { box, label, themed } from "page/common/pen.js";
import { clamp, duration, exactTime, ticks } from "page/common/units.js";

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */

export const RULER = 24;

/** @param {Timeline} timeline */
const ticksOf = ({ view }) => ticks(view.from, view.to, Math.max((view.width - view.left) / 100, 4));

/** @param {Pen} pen @param {Timeline} timeline @param {number} height */
export function paintGrid(pen, timeline, height) {
  for (const time of ticksOf(timeline))
    box(pen, themed("--line"), Math.round(timeline.view.x(time)), 0, 1, height, 0.7);
}

/** Far into a zoom the times are long, so the corner has the first and the ticks count from it. @param {Pen} pen @param {Timeline} timeline */
export function paintRuler(pen, timeline) {
  const { view, marked } = timeline;
  const times = ticksOf(timeline);
  const base = Math.abs(view.from) > 200 * (view.to - view.from) ? (times[0] ?? 0) : 0;
  box(pen, themed("--card"), 0, 0, view.width, RULER);
  if (base) label(pen, exactTime(base), view.left - 6, RULER / 2, "right", themed("--ink"));
  for (const time of times) {
    const [x, text] = [Math.round(view.x(time)), (base ? "+" : "") + exactTime(time - base)];
    box(pen, themed("--line"), x, 4, 1, RULER - 4);
    if (x + 5 + pen.measureText(text).width < view.width) label(pen, text, x + 5, RULER / 2);
  }
  // A line along the top tells where in the whole job the view is.
  const [room, whole] = [view.width - view.left, view.whole.end - view.whole.start];
  const part = Math.max((room * (view.to - view.from)) / whole, 3);
  if (!view.isWhole)
    box(pen, themed("--computing"), view.left + (room * (view.from - view.whole.start)) / whole, 0, part, 3);
  if (!marked || marked.end < view.from || marked.start > view.to) return;
  const text = [marked.name, marked.end > marked.start && duration(marked.end - marked.start)]
    .filter(Boolean)
    .join(" · ");
  const width = Math.min(pen.measureText(text).width + 12, room);
  const left = clamp(
    (view.clampedX(marked.start) + view.clampedX(marked.end) - width) / 2,
    view.left,
    view.width - width,
  );
  box(pen, themed("--ink"), left, 5, width, RULER - 7);
  label(pen, text, left + 6, RULER / 2 + 2, "left", themed("--card"));
}

/** @param {Pen} pen @param {Timeline} timeline @param {number} height */
export function paintMarked(pen, timeline, height) {
  const { view, marked } = timeline;
  if (!marked || marked.end < view.from || marked.start > view.to) return;
  const [from, to] = [view.clampedX(marked.start), view.clampedX(marked.end)];
  for (const { row, top } of timeline.visible.filter(({ row }) => marked.captures.includes(row.rank.capture))) {
    box(pen, themed("--computing"), from, top, to - from, row.height, 0.14);
  }
  for (const x of [from, to]) box(pen, themed("--computing"), Math.round(x), 0, 1, height);
}

/** @param {Pen} pen @param {[number, number]} from @param {[number, number]} to */
function arrow(pen, [fromX, fromY], [toX, toY]) {
  const bend = clamp(Math.abs(toX - fromX) / 2, 24, 80);
  pen.beginPath();
  pen.moveTo(fromX, fromY);
  pen.bezierCurveTo(fromX + bend, fromY, toX - bend, toY, toX, toY);
  pen.moveTo(toX - 6, toY - 4);
  pen.lineTo(toX, toY);
  pen.lineTo(toX - 6, toY + 4);
  pen.stroke();
}

/** @param {Pen} pen @param {Timeline} timeline */
export function paintSelection(pen, timeline) {
  const { selected } = timeline;
  const own = selected && timeline.boxOf(selected);
  if (!selected || !own) return;
  /** @param {Spot} spot @param {string} colour */
  const frame = (spot, colour) => {
    const found = timeline.boxOf(spot);
    [pen.strokeStyle, pen.lineWidth] = [colour, 2];
    if (found?.isVisible) pen.strokeRect(found.x, found.y, Math.max(found.width, 1), found.height - 1);
    [pen.strokeStyle, pen.lineWidth] = [themed("--ink"), 1.25];
    return found;
  };
  for (const peer of selected.peers?.members ?? []) frame(peer, themed(peer.is_last ? "--hot" : "--soft"));
  const cause = selected.cause && frame(selected.cause, themed("--soft"));
  if (cause) arrow(pen, [cause.x, cause.y + cause.height / 2], [own.x, own.y + own.height / 2]);
  for (const effect of (selected.effects ?? []).map((spot) => frame(spot, themed("--soft")))) {
    if (effect) arrow(pen, [own.x, own.y + own.height / 2], [effect.x, effect.y + effect.height / 2]);
  }
  frame(selected, themed("--ink"));
}
