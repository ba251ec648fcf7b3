// The stretch of time that is on the screen.

import { clamp } from "page/common/units.js";

/** In nanoseconds across the whole width. */
const SHORTEST = 10;

export class Viewport {
  from = 0;
  to = 1;
  /** Of all ranks that are read so far. */
  whole = { start: 0, end: 1 };
  /** Until the user zooms, the view grows with the ranks that are read. */
  isWhole = true;
  /** The pixels of the labels, and of labels and tracks together. */
  left = 0;
  width = 1;

  get nanosPerPixel() {
    return (this.to - this.from) / Math.max(this.width - this.left, 1);
  }

  get middle() {
    return (this.from + this.to) / 2;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.from + (x - this.left) * this.nanosPerPixel;
  }

  /** @param {number} time */
  x(time) {
    return this.left + (time - this.from) / this.nanosPerPixel;
  }

  /** As `x`, but never off the tracks. @param {number} time */
  clampedX(time) {
    return clamp(this.x(time), this.left, this.width);
  }

  /** @param {Span} whole */
  cover(whole) {
    this.whole = { start: whole.start, end: Math.max(whole.end, whole.start + SHORTEST) };
    if (this.isWhole) this.reset();
  }

  reset() {
    [this.from, this.to, this.isWhole] = [this.whole.start, this.whole.end, true];
  }

  /** @param {number} from @param {number} to */
  show(from, to) {
    const { start, end } = this.whole;
    const length = clamp(to - from, SHORTEST, end - start);
    this.from = clamp(from, start, end - length);
    this.to = this.from + length;
    this.isWhole = length === end - start;
  }

  /** Puts a span in the middle third. @param {Span} span */
  frame({ start, end }, least = 0) {
    const length = Math.max(3 * (end - start), least, SHORTEST);
    this.show((start + end - length) / 2, (start + end + length) / 2);
  }

  /** Moves a span away from the edges, unless it is so long that it is in view anyway. @param {Span} span */
  include({ start, end }) {
    const length = this.to - this.from;
    const near = Math.min(end, start + length / 2);
    const far = Math.max(start, end - length / 2);
    if (near > this.to - length / 20) this.move((near + length / 4 - this.to) / this.nanosPerPixel);
    else if (far < this.from + length / 20) this.move((far - length / 4 - this.from) / this.nanosPerPixel);
  }

  /** @param {number} factor */
  zoom(factor, around = this.middle) {
    const limited = Math.max(factor, SHORTEST / (this.to - this.from));
    this.show(around - (around - this.from) * limited, around + (this.to - around) * limited);
  }

  /** @param {number} pixels */
  move(pixels) {
    this.show(this.from + pixels * this.nanosPerPixel, this.to + pixels * this.nanosPerPixel);
  }
}
