// The timeline of the report and the viewer. It sends `select` and `mark` when those change, and `frame` after drawing.

import { element, messageOf, styled } from "page/common/dom.js";
import { box, onThemeChange, penOf, themed } from "page/common/pen.js";
import { hideTip, showTip } from "page/common/tip.js";
import { clamp, partitionPoint } from "page/common/units.js";
import { Cursor } from "page/timeline/cursor.js";
import { Labels } from "page/timeline/labels.js";
import { lightOf } from "page/timeline/light.js";
import { paintGrid, paintMarked, paintRuler, paintSelection, RULER } from "page/timeline/overlays.js";
import { paintRow } from "page/timeline/paint.js";
import { listenToPointer } from "page/timeline/pointer.js";
import { probe } from "page/timeline/probe.js";
import { Ranks } from "page/timeline/ranks.js";
import { laneId } from "page/timeline/rows.js";
import { Search } from "page/timeline/search.js";
import { Toolbar } from "page/timeline/toolbar.js";
import { Viewport } from "page/timeline/viewport.js";
import { Windows } from "page/timeline/windows.js";

export class Timeline extends EventTarget {
  canvas = Object.assign(element("canvas"), {
    tabIndex: 0,
    role: "application",
    ariaLabel: "Timeline. Press ? for its keys.",
  });
  view = new Viewport();
  cursor = new Cursor(this);
  /** @type {Details | null} */
  selected = null;
  /** @type {Marked | null} */
  marked = null;
  /** @type {(Span & { capture: number, track: string, host: string })[]} */
  gaps = [];
  /** @type {{ x: number, y: number } | null} */
  pointer = null;
  /** The rows on the screen, with their tops there. @type {{ row: Row, top: number }[]} */
  visible = [];
  /** A panel is leading it somewhere. */
  isShowing = false;
  #isDue = false;
  #tasks = 0;
  #selections = 0;

  /** @param {Source} source */
  constructor(source) {
    super();
    this.source = source;
    this.ranks = new Ranks(source, () => this.#resize());
    this.windows = new Windows(
      source,
      () => this.redraw(),
      (error) => this.complain(error),
    );
    this.search = new Search(this);
    this.toolbar = new Toolbar(this);
    this.labels = new Labels(this);
    this.stage = element("div.stage", this.canvas, this.labels.element);
    this.spacer = element("div", this.stage);
    this.scroller = element("div.scroller", this.spacer);
    this.element = Object.assign(element("div.timeline", this.toolbar.problem, this.scroller), { ariaBusy: "true" });
    this.scroller.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => this.redraw()).observe(this.scroller);
    onThemeChange(() => this.redraw());
    listenToPointer(this);
    this.ranks.layOut();
  }

  #resize() {
    const { extent, height } = this.ranks;
    if (extent) this.view.cover(extent);
    styled(this.spacer, { height: `${RULER + height + 4}px` });
    this.redraw();
  }

  redraw() {
    this.element.ariaBusy = "true";
    if (!this.#isDue) requestAnimationFrame(() => this.#draw());
    this.#isDue = true;
  }

  /** Pinned rows that would fill the screen scroll like the others. */
  get #fixedHeight() {
    return this.ranks.pinnedHeight < 0.7 * this.scroller.clientHeight ? this.ranks.pinnedHeight : 0;
  }

  /** @param {Row} row */
  #topOf(row) {
    return RULER + row.top - (row.top < this.#fixedHeight ? 0 : this.scroller.scrollTop);
  }

  #draw() {
    this.#isDue = false;
    const { view, ranks, windows } = this;
    const { clientWidth: width, clientHeight: height, scrollTop } = this.scroller;
    [view.width, view.left] = [width, width < 600 ? 104 : 190];
    styled(this.stage, { height: `${height}px` }).style.setProperty("--labels", `${view.left}px`);
    const fixed = ranks.rows.slice(
      0,
      partitionPoint(ranks.rows, (row) => row.top < this.#fixedHeight),
    );
    const first = partitionPoint(ranks.rows, (row) => row.top + row.height <= this.#fixedHeight + scrollTop);
    const scrolled = ranks.rows.slice(
      first,
      partitionPoint(ranks.rows, (row) => row.top < scrollTop + height - RULER),
    );
    this.visible = [...fixed, ...scrolled].map((row) => ({ row, top: this.#topOf(row) }));

    const onScreen = [...new Set(this.visible.map(({ row }) => row.rank))];
    const strips = this.visible.flatMap(({ row, top }) =>
      row.strips.filter((strip) => top + strip.top + strip.height > RULER && top + strip.top < height),
    );
    const lights = (ranks.showsPath ? this.visible : []).flatMap(({ row }) =>
      row.strips.flatMap((strip) => lightOf(row.rank, strip)),
    );
    const wanted = new Map([...strips, ...lights].map((strip) => [strip.id, strip]));
    ranks.need(onScreen);
    windows.need([...wanted.values()], view, (capture) => ranks.shift(capture));

    const pen = penOf(this.canvas);
    paintGrid(pen, this, height);
    for (const row of scrolled) paintRow(pen, this, row, this.#topOf(row));
    box(pen, themed("--card"), 0, RULER, width, this.#fixedHeight);
    for (const row of fixed) paintRow(pen, this, row, this.#topOf(row));
    if (fixed.length > 0) box(pen, themed("--soft"), 0, RULER + this.#fixedHeight - 1, width, 1);
    paintMarked(pen, this, height);
    paintSelection(pen, this);
    paintRuler(pen, this);
    this.labels.update();
    this.toolbar.update();
    this.#updateTip();
    this.element.ariaBusy = `${this.#tasks > 0 || windows.isBusy || onScreen.some((rank) => ranks.isStale(rank))}`;
    this.dispatchEvent(new Event("frame"));
  }

  /** After every frame, so that it never names what has moved away. */
  #updateTip() {
    const { pointer, cursor, view } = this;
    const { left, top } = this.canvas.getBoundingClientRect();
    const row = cursor.speaks && document.activeElement === this.canvas ? cursor.row : undefined;
    if (pointer) {
      cursor.speaks = false;
      showTip(this.canvas, probe(this, pointer.x, pointer.y).lines, left + pointer.x, top + pointer.y);
    } else if (row && (!this.selected || this.boxOf(this.selected)?.isVisible)) {
      const x = this.selected
        ? clamp(view.x(cursor.anchor), ...this.#edges(this.selected))
        : cursor.strip
          ? view.x(cursor.anchor)
          : view.left;
      showTip(this.canvas, cursor.lines, left + x, top + this.#topOf(row) + (cursor.strip?.top ?? 0) + 8);
    } else hideTip(this.canvas);
  }

  forgetPointer() {
    this.pointer = null;
    this.redraw();
  }

  /** @param {Spot} spot @returns {[number, number]} */
  #edges(spot) {
    const { start, end } = this.ranks.shifted(spot);
    return [this.view.clampedX(start), this.view.clampedX(end)];
  }

  /** Where an event is on the canvas, or nothing if its lane is folded away. @param {Spot} spot */
  boxOf(spot) {
    const found = this.ranks.strips.get(laneId(spot));
    if (!found) return null;
    const [{ start, end }, [left, right]] = [this.ranks.shifted(spot), this.#edges(spot)];
    const y = this.#topOf(found.row) + found.strip.top;
    const isCovered = found.row.top >= this.#fixedHeight && y + found.strip.height <= RULER + this.#fixedHeight;
    const isVisible = end >= this.view.from && start <= this.view.to && !isCovered;
    return { x: left, y, width: right - left, height: found.strip.height, isVisible };
  }

  /** @param {unknown} error */
  complain(error) {
    this.toolbar.problem.textContent = messageOf(error);
  }

  /** Runs an action and draws its result, or says why it failed. @param {() => unknown} action */
  async attempt(action) {
    this.#tasks++;
    this.complain("");
    this.redraw();
    try {
      await action();
    } catch (error) {
      this.complain(error);
    }
    this.#tasks--;
    this.redraw();
  }

  /** @param {Choice | null} choice */
  select(choice) {
    const turn = ++this.#selections;
    return this.attempt(async () => {
      const { capture = 0, track = "", lane = 0, place, count, time } = choice ?? {};
      const details = choice && (await this.source.event({ capture, track, lane, place, count, time }));
      if (turn !== this.#selections) return;
      this.selected = details;
      if (details) {
        const { start, end } = this.ranks.shifted(details);
        [this.cursor.id, this.cursor.time] = [
          laneId(details),
          (Math.max(start, this.view.from) + Math.min(end, this.view.to)) / 2,
        ];
      }
      this.dispatchEvent(new Event("select"));
    });
  }

  /** @param {Marked | null} marked */
  mark(marked) {
    this.marked = marked;
    this.dispatchEvent(new Event("mark"));
    this.redraw();
  }

  /** @param {boolean} isLit */
  lightPath(isLit) {
    this.ranks.showsPath = isLit;
    this.ranks.layOut();
  }

  /** Scrolls as little as shows a row, or one lane of it. @param {Row} row @param {Strip} [strip] */
  scrollTo(row, strip) {
    if (row.top < this.#fixedHeight) return;
    const [top, height] = strip && row.kind === "track" ? [row.top + strip.top, strip.height] : [row.top, row.height];
    const least = top + height + RULER + 24 - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.min(
      Math.max(this.scroller.scrollTop, least),
      top - this.#fixedHeight - (strip ? 24 : 0),
    );
  }

  /** Selects an event and brings it into view, at a size that can be seen if `zooms`. @param {Spot} spot */
  async reveal(spot, zooms = true) {
    await this.ranks.uncover(spot);
    const span = this.ranks.shifted(spot);
    const pixels = (span.end - span.start) / this.view.nanosPerPixel;
    const least = Math.max(this.source.closest(spot.capture, spot), 12 * (span.end - span.start), 1000);
    if (zooms && pixels > this.view.width) this.view.frame(span);
    else if (zooms && pixels < 12) this.view.frame(span, least);
    else this.view.include(span);
    const found = this.ranks.strips.get(laneId(spot));
    if (found) this.scrollTo(found.row, found.strip);
    await this.select(spot);
  }
}
