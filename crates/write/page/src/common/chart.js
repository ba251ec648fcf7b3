// A chart whose every value can be read by mouse, touch and keyboard, and leads to its place on the timeline.

import { element, isShortcut, styled } from "page/common/dom.js";
import { onThemeChange, penOf } from "page/common/pen.js";
import { hideTip, showTip } from "page/common/tip.js";
import { clamp } from "page/common/units.js";

/** How many pixels the pointer may miss a mark by. */
const REACH = 12;

/** @param {Mark} mark @param {number} x @param {number} y */
function distance(mark, x, y) {
  return Math.hypot(x - clamp(x, mark.x, mark.x + mark.width), y - clamp(y, mark.y, mark.y + mark.height));
}

/** @param {Mark[]} marks @param {number} x @param {number} y */
function nearest(marks, x, y) {
  return marks.reduce((best, mark) => (distance(mark, x, y) < distance(best, x, y) ? mark : best), marks[0]);
}

/** The mark that a key leads to. @param {Mark[]} marks @param {number} place @param {string} key */
function neighbour(marks, place, key) {
  const mark = marks[place] ?? marks[0];
  /** @param {number} sign */
  const across = (sign) => {
    const beyond = marks.filter((other) => sign * (other.y - mark.y) > 0);
    return nearest(beyond, mark.x + mark.width / 2, mark.y + mark.height / 2) ?? mark;
  };
  /** @type {Record<string, () => Mark>} */
  const moves = {
    ArrowLeft: () => marks[place - 1] ?? mark,
    ArrowRight: () => marks[place + 1] ?? mark,
    ArrowUp: () => across(-1),
    ArrowDown: () => across(1),
    Home: () => marks[0],
    End: () => marks[marks.length - 1],
  };
  return moves[key]?.();
}

/**
 * `draw` returns the marks that it drew. It runs again when the width or the theme changes.
 * @param {string} name @param {number} height @param {(pen: Pen, width: number, height: number) => Mark[]} draw
 * @param {Show} show
 */
export function chart(name, height, draw, show) {
  const canvas = styled(element("canvas"), { height: `${height}px` });
  Object.assign(canvas, { tabIndex: 0, role: "application" });
  canvas.ariaLabel = `${name}. The arrow keys read its values, and Enter shows one on the timeline.`;
  const ring = Object.assign(element("div.ring"), { hidden: true });
  /** @type {Mark[]} */
  let marks = [];
  let place = -1;
  /** While the keys read it, a mouse that only rests on the page points at nothing. */
  let isByKeys = false;

  /** @param {Mark | undefined} mark @param {PointerEvent} [pointer] */
  const point = (mark, pointer) => {
    isByKeys = Boolean(mark) && !pointer;
    place = mark ? marks.indexOf(mark) : -1;
    ring.hidden = !mark;
    canvas.style.cursor = mark?.place ? "pointer" : "";
    if (!mark) return hideTip(canvas);
    styled(ring, { left: `${mark.x}px`, top: `${mark.y}px`, width: `${mark.width}px`, height: `${mark.height}px` });
    const { left, top } = canvas.getBoundingClientRect();
    showTip(
      canvas,
      mark.lines,
      pointer?.clientX ?? left + mark.x + mark.width / 2,
      pointer?.clientY ?? top + mark.y + mark.height / 2,
    );
  };
  /** @param {PointerEvent} event */
  const under = ({ offsetX, offsetY }) => {
    const mark = nearest(marks, offsetX, offsetY);
    return mark && distance(mark, offsetX, offsetY) <= REACH ? mark : undefined;
  };
  const follow = () => {
    const target = marks[place]?.place;
    if (!target) return;
    point(undefined);
    show(target);
  };
  const redraw = () => {
    if (canvas.clientWidth > 0) marks = draw(penOf(canvas), canvas.clientWidth, height);
  };

  new ResizeObserver(redraw).observe(canvas);
  onThemeChange(redraw);
  canvas.addEventListener("pointermove", (event) => {
    const rests = isByKeys && event.movementX === 0 && event.movementY === 0;
    if (event.pointerType !== "touch" && !rests) point(under(event), event);
  });
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "touch" || isByKeys || point(undefined));
  canvas.addEventListener("click", (event) => {
    // A finger cannot hover, so its first tap reads a mark and its second follows it.
    const pointer = /** @type {PointerEvent} */ (event);
    const isFirstTap = pointer.pointerType === "touch" && under(pointer) !== marks[place];
    point(under(pointer), pointer);
    if (!isFirstTap) follow();
  });
  canvas.addEventListener(
    "focus",
    () => canvas.matches(":focus-visible") && requestAnimationFrame(() => place < 0 && point(marks[0])),
  );
  canvas.addEventListener("blur", () => point(undefined));
  canvas.addEventListener("keydown", (event) => {
    // A key may come before the first frame in which the chart is shown.
    if (marks.length === 0) redraw();
    const next = marks.length > 0 ? neighbour(marks, place, event.key) : undefined;
    if (isShortcut(event) || !(next || event.key === "Enter")) return;
    event.preventDefault();
    if (next) point(next);
    else follow();
  });
  return element("div.chart", canvas, ring);
}
