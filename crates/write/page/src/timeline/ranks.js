// The ranks of a job: their order, what is folded and pinned, and reading them as they come into view.

import { messageOf } from "page/common/dom.js";
import { laneId, rowsOf, sectionId, trackId } from "page/timeline/rows.js";

/** Few, so that scrolling past a thousand ranks leaves no queue behind. */
const MOST_READ_AT_ONCE = 2;

export class Ranks {
  /** @type {Set<string>} */
  toggled = new Set();
  /** @type {Alignment} */
  align = "clock";
  showsPath = false;
  /** @type {Row[]} */
  rows = [];
  /** @type {Map<string, { row: Row, strip: Strip }>} */
  strips = new Map();
  height = 0;
  pinnedHeight = 0;

  /** @param {Source} source @param {() => void} changed */
  constructor(source, changed) {
    this.source = source;
    this.changed = changed;
    const isOpen = source.captures.length === 1;
    /** @type {Rank[]} */
    this.order = source.captures.map((one) => ({
      ...one,
      isOpen,
      isPinned: false,
      outline: null,
      loaded: "",
      loading: null,
    }));
    this.byCapture = new Map(this.order.map((rank) => [rank.capture, rank]));
  }

  /** What to add to a rank's times for the timeline's. @param {number} capture */
  shift(capture) {
    return this.byCapture.get(capture)?.outline?.shift ?? 0;
  }

  /** An event in the timeline's time. @param {Span & { capture: number }} spot @returns {Span} */
  shifted({ capture, start, end }) {
    return { start: start + this.shift(capture), end: end + this.shift(capture) };
  }

  /** Of the ranks that are read. */
  get extent() {
    const spans = this.order.flatMap(({ capture, outline }) =>
      outline?.extent ? [this.shifted({ capture, ...outline.extent })] : [],
    );
    const [starts, ends] = [spans.map((span) => span.start), spans.map((span) => span.end)];
    return spans.length > 0 ? { start: Math.min(...starts), end: Math.max(...ends) } : null;
  }

  /** Call it after any change to the fields. */
  layOut() {
    const pinnedFirst = this.order.toSorted((a, b) => Number(b.isPinned) - Number(a.isPinned));
    this.rows = pinnedFirst.flatMap((rank) => rowsOf(rank, this.toggled, this.order.length));
    this.strips.clear();
    [this.height, this.pinnedHeight] = [0, 0];
    for (const row of this.rows) {
      row.top = this.height;
      this.height += row.height;
      if (row.rank.isPinned) this.pinnedHeight = this.height;
      for (const strip of row.strips) this.strips.set(strip.id, { row, strip });
    }
    this.changed();
  }

  /** @param {Row} row */
  toggle(row) {
    if (row.isOpen === null) return;
    if (row.kind === "rank") row.rank.isOpen = !row.rank.isOpen;
    else if (!this.toggled.delete(row.id)) this.toggled.add(row.id);
    this.layOut();
  }

  /** @param {Rank} rank */
  pin(rank) {
    rank.isPinned = !rank.isPinned;
    this.layOut();
  }

  /** Swaps a rank with the one drawn above or below it. @param {Rank} rank @param {number} by */
  move(rank, by) {
    const alike = this.order.filter((other) => other.isPinned === rank.isPinned);
    const other = alike[alike.indexOf(rank) + by];
    if (!other) return;
    this.order = this.order.map((one) => (one === rank ? other : one === other ? rank : one));
    this.layOut();
  }

  /** @param {Rank} rank @returns {Wanted} */
  wanted(rank) {
    return { detail: rank.isOpen, path: this.showsPath, align: this.align };
  }

  /** @param {Rank} rank */
  isStale(rank) {
    return rank.loaded !== JSON.stringify(this.wanted(rank));
  }

  /** Starts reading those of some ranks that need it. @param {Rank[]} ranks */
  need(ranks) {
    const room = MOST_READ_AT_ONCE - this.order.filter((rank) => rank.loading).length;
    for (const rank of ranks.filter((rank) => !rank.loading && this.isStale(rank)).slice(0, Math.max(room, 0)))
      this.read(rank);
  }

  /** @param {Rank} rank */
  async read(rank) {
    while (this.isStale(rank)) {
      rank.loading ??= this.fetch(rank);
      await rank.loading;
    }
  }

  /** @param {Rank} rank */
  async fetch(rank) {
    const wanted = this.wanted(rank);
    /** @param {unknown} error @returns {Outline} */
    const failed = (error) => ({ extent: null, tracks: [], holes: [], loss: messageOf(error), shift: 0 });
    rank.outline = await this.source.outline(rank.capture, wanted).catch(failed);
    [rank.loaded, rank.loading] = [JSON.stringify(wanted), null];
    this.layOut();
  }

  /** Unfolds whatever hides a lane. @param {LaneId} lane */
  async uncover(lane) {
    const rank = this.byCapture.get(lane.capture);
    if (!rank) return;
    await this.read(rank);
    if (!rank.isOpen && !this.strips.has(laneId(lane))) await this.open(rank);
    const track = rank.outline?.tracks.find((track) => track.key === lane.track);
    for (const id of track && rank.isOpen ? [sectionId(rank.capture, track), trackId(rank.capture, track)] : []) {
      const folded = this.rows.find((row) => row.id === id && row.isOpen === false);
      if (folded) this.toggle(folded);
    }
  }

  /** @param {Rank} rank */
  async open(rank) {
    rank.isOpen = true;
    this.layOut();
    await this.read(rank);
  }
}
