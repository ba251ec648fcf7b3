// The mouse and touch: a click selects, a drag marks a range or moves, and Ctrl with the wheel zooms.

import { clamp } from "page/common/units.js";
import { probe, rowAt } from "page/timeline/probe.js";

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */

/** A press that moves by fewer pixels is a click. */
const SLOP = 4;

/** The ranks between two heights. From the ruler, a range covers all. @param {Timeline} timeline @param {number} from @param {number} to */
function capturesBetween(timeline, from, to) {
  if (!rowAt(timeline, from)) return timeline.source.captures.map((one) => one.capture);
  const rows = timeline.visible.filter(
    ({ row, top }) => top <= Math.max(from, to) && top + row.height > Math.min(from, to),
  );
  return [...new Set(rows.map(({ row }) => row.rank.capture))];
}

/** @param {Timeline} timeline @param {number} x @param {number} y */
function click(timeline, x, y) {
  const { strip, block } = probe(timeline, x, y);
  timeline.cursor.id = strip?.id ?? rowAt(timeline, y)?.row.id ?? "";
  timeline.mark(null);
  timeline.select(strip && block ? { ...strip, place: block.place, count: block.count } : null);
}

/** @param {Timeline} timeline */
export function listenToPointer(timeline) {
  const { canvas, view } = timeline;
  /** @type {{ x: number, y: number, time: number, moves: boolean, isDrag: boolean } | null} */
  let press = null;
  /** Where each finger is. @type {Map<number, number>} */
  const fingers = new Map();

  canvas.addEventListener("pointerdown", (event) => {
    const { offsetX: x, offsetY: y, pointerType, pointerId } = event;
    if (event.button === 2) return;
    canvas.setPointerCapture(pointerId);
    if (pointerType === "touch") fingers.set(pointerId, x);
    const moves = event.shiftKey || event.button === 1 || pointerType === "touch";
    press = { x, y, time: view.timeAt(x), moves, isDrag: fingers.size > 1 };
  });
  canvas.addEventListener("pointermove", ({ offsetX: x, offsetY: y, pointerId }) => {
    timeline.pointer = press?.moves ? null : { x, y };
    if (press) press.isDrag ||= Math.abs(x - press.x) > SLOP;
    const [before, other] = [fingers.get(pointerId), [...fingers].find(([id]) => id !== pointerId)?.[1]];
    if (before !== undefined) fingers.set(pointerId, x);
    if (before !== undefined && other !== undefined) {
      view.zoom(Math.max(Math.abs(before - other), SLOP) / Math.max(Math.abs(x - other), SLOP), view.timeAt(other));
    } else if (press?.isDrag && press.moves) {
      view.move(view.x(press.time) - x);
    } else if (press?.isDrag) {
      const [start, end] = [press.time, view.timeAt(clamp(x, view.left, view.width))]
        .sort((a, b) => a - b)
        .map(Math.round);
      timeline.marked = { start, end, captures: capturesBetween(timeline, press.y, y) };
    }
    timeline.redraw();
  });
  canvas.addEventListener("pointerup", ({ offsetX: x, offsetY: y, pointerId }) => {
    fingers.delete(pointerId);
    if (press && !press.isDrag) {
      timeline.pointer = { x, y };
      click(timeline, x, y);
    } else if (press && !press.moves) {
      timeline.mark(timeline.marked);
    }
    press = null;
  });
  canvas.addEventListener("pointercancel", ({ pointerId }) => {
    fingers.delete(pointerId);
    press = null;
  });
  // A finger leaves as soon as it lifts, and its tooltip must stay.
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "touch" || timeline.forgetPointer());
  canvas.addEventListener("blur", () => timeline.forgetPointer());
  canvas.addEventListener("dblclick", (event) => {
    view.zoom(0.25, view.timeAt(event.offsetX));
    timeline.redraw();
  });
  /** @param {WheelEvent} event */
  const wheel = (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && !event.shiftKey && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (zooms) view.zoom(Math.exp(clamp(event.deltaY / 150, -0.5, 0.5)), view.timeAt(event.offsetX));
    else view.move(event.deltaX || event.deltaY);
    timeline.redraw();
  };
  canvas.addEventListener("wheel", wheel, { passive: false });
}
