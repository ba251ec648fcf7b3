// The search box, which steps through the matches of one rank and then of the next.

import { button, element } from "page/common/dom.js";
import { count } from "page/common/units.js";

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */

export class Search {
  input = Object.assign(element("input"), {
    type: "search",
    placeholder: "Search  /",
    ariaLabel: "Search the timeline",
  });
  status = Object.assign(element("span.soft.matches"), { role: "status" });
  /** @type {{ query: string, capture: number, index: number } | null} */
  current = null;
  /** Counts the searches, so that one over many ranks stops when another begins. */
  turn = 0;

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    /** @param {number} by */
    const step = (by) => timeline.attempt(() => this.step(by));
    this.element = element(
      "div.search",
      this.input,
      button("‹", () => step(-1), "Previous match"),
      button("›", () => step(1), "Next match"),
      this.status,
    );
    this.input.addEventListener("input", () => this.set(this.input.value));
    this.input.addEventListener("keydown", (event) => {
      if (event.key === "Enter") step(event.shiftKey ? -1 : 1);
      if (event.key !== "Escape") return;
      event.preventDefault();
      this.turn++;
      timeline.canvas.focus();
    });
  }

  /** @param {string} query */
  set(query) {
    [this.input.value, this.current, this.status.textContent] = [query, null, ""];
    this.turn++;
    this.timeline.redraw();
  }

  /** Goes to the next or the previous match. The first is sought in a rank from a time on. @param {number} by @param {{ capture?: number, time?: number }} start */
  async step(by, start = {}) {
    const { source, ranks, view, cursor, visible } = this.timeline;
    const [query, turn] = [this.input.value.trim(), ++this.turn];
    if (!query) return false;
    const current = this.current?.query === query ? this.current : null;
    const order = ranks.order.map((rank) => rank.capture);
    const first = current?.capture ?? start.capture ?? (cursor.row ?? visible[0]?.row)?.rank.capture ?? order[0];
    // The first rank comes up twice: from the present match on, and at last from its other end.
    for (let tried = 0; tried <= order.length; tried++) {
      const capture = order.at((order.indexOf(first) + by * tried) % order.length) ?? first;
      if (tried === 0 && current && current.index + by < 0) continue;
      const time = Math.floor(start.time ?? view.from - ranks.shift(capture));
      const at = tried > 0 ? { index: by > 0 ? 0 : -1 } : current ? { index: current.index + by } : { time };
      const label = ranks.byCapture.get(capture)?.label;
      if (tried > 0) this.status.textContent = `Searching ${label}…`;
      const { total, index, spot } = await source.search(capture, query, at);
      if (turn !== this.turn) return true;
      if (!spot) continue;
      this.current = { query, capture, index };
      this.status.textContent = `${count(index + 1)} of ${count(total)}${order.length > 1 ? ` in ${label}` : ""}`;
      await this.timeline.reveal(spot);
      return true;
    }
    this.status.textContent = "No match";
    return false;
  }
}
