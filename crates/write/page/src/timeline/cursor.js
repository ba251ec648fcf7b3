// Where the keyboard is on the timeline: on a heading or a lane, and at which time.

import { clamp } from "page/common/units.js";
import { blockLines, sampleLines } from "page/timeline/probe.js";
import { laneId } from "page/timeline/rows.js";

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */

export class Cursor {
  /** Of a strip, or of a row that has none. */
  id = "";
  /** In the timeline's time. It stays while the cursor moves up and down. @type {number | null} */
  time = null;
  /** The last input was a key that moved it, so the tooltip follows it and not the pointer. */
  speaks = false;

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
  }

  get strip() {
    return this.timeline.ranks.strips.get(this.id)?.strip;
  }

  get row() {
    const { strips, rows } = this.timeline.ranks;
    return strips.get(this.id)?.row ?? rows.find((row) => row.id === this.id);
  }

  /** The time that the keys act on, which is always in view. */
  get anchor() {
    const { view } = this.timeline;
    return this.time !== null && view.from <= this.time && this.time <= view.to ? this.time : view.middle;
  }

  /** Moves to the next heading or lane below, or above. @param {number} by */
  async climb(by) {
    const { ranks } = this.timeline;
    /** @param {Row} row */
    const stopsOf = (row) => {
      const lanes = row.kind === "track" && !row.isOpen && row.isOpen !== null ? row.strips.slice(0, 1) : row.strips;
      return [...(row.kind === "track" ? [] : [row.id]), ...lanes.map((strip) => strip.id)];
    };
    const stops = ranks.rows.flatMap(stopsOf);
    const place = stops.includes(this.id)
      ? stops.indexOf(this.id)
      : this.row
        ? stops.indexOf(stopsOf(this.row)[0])
        : -by;
    this.id = stops[clamp(place + by, 0, stops.length - 1)];
    this.time = this.anchor;
    const { strip, row, time } = this;
    if (row) this.timeline.scrollTo(row, strip);
    await this.timeline.select(
      strip?.of.lanes ? { ...strip, time: Math.round(time - ranks.shift(strip.capture)) } : null,
    );
    this.time = time;
  }

  /** Moves to the next event or sample of the lane, or to the one before. @param {number} by */
  async step(by) {
    const { timeline, strip } = this;
    const { selected, ranks, view } = timeline;
    if (!strip) return this.climb(1);
    const shift = ranks.shift(strip.capture);
    if (strip.of.lanes === 0) {
      const times = (timeline.windows.of(strip)?.samples ?? []).map(([time]) => time + shift);
      this.time =
        (by > 0 ? times.find((time) => time > this.anchor) : times.findLast((time) => time < this.anchor)) ?? this.time;
      return view.include({ start: this.time ?? view.middle, end: this.time ?? view.middle });
    }
    const place =
      selected && laneId(selected) === strip.id ? selected.place + (by > 0 ? (selected.count ?? 1) : -1) : null;
    await timeline.select(
      place === null ? { ...strip, time: Math.round(this.anchor - shift) } : { ...strip, place: Math.max(place, 0) },
    );
    if (timeline.selected) view.include(ranks.shifted(timeline.selected));
  }

  /** Folds or unfolds the row that it is in, or else the rank. */
  toggle(wholeRank = false) {
    const { ranks } = this.timeline;
    const own = this.row ?? ranks.rows[0];
    const row = wholeRank || own.isOpen === null ? ranks.rows.find((row) => row.rank === own.rank) : own;
    if (!row) return;
    this.id = row.kind === "track" ? row.strips[0].id : row.id;
    ranks.toggle(row);
  }

  /** What the tooltip says of it. @returns {Lines} */
  get lines() {
    const { timeline, strip, row } = this;
    if (!row) return [];
    if (!strip) return [row.name, row.isOpen ? "Space folds it" : "Space unfolds it", row.rank.outline?.loss];
    const time = this.anchor - timeline.ranks.shift(strip.capture);
    const sample = timeline.windows.of(strip)?.samples.findLast(([at]) => at <= time);
    const what = sample ? sampleLines(strip.of, sample) : timeline.selected ? blockLines(timeline.selected) : [];
    return [...what, `${row.rank.label}, ${strip.of.name}`];
  }
}
