// The controls above the timeline.

import { button, element } from "page/common/dom.js";
import { keysDialog } from "page/timeline/keys.js";

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */

/** @type {[Alignment, string][]} */
const ALIGNMENTS = [
  ["clock", "Own clocks"],
  ["collectives", "Align by collectives"],
  ["start", "Align by first event"],
];

export class Toolbar {
  align = element(
    "select",
    ALIGNMENTS.map(([value, name]) => Object.assign(element("option", name), { value })),
  );
  problem = Object.assign(element("p.problem"), { role: "alert" });

  /** @param {Timeline} timeline */
  constructor(timeline) {
    const { view, ranks, source } = timeline;
    this.timeline = timeline;
    this.keys = keysDialog(source.isLive);
    this.path = button("Critical path", () => timeline.lightPath(!ranks.showsPath));
    this.align.ariaLabel = "Alignment of the ranks";
    this.align.addEventListener("change", () => {
      ranks.align = ALIGNMENTS[this.align.selectedIndex][0];
      timeline.mark(null);
      ranks.layOut();
    });
    this.element = element(
      "div.toolbar",
      timeline.search.element,
      source.isLive && [ranks.order.length > 1 && this.align, this.path],
      button("+", () => timeline.attempt(() => view.zoom(0.5, timeline.cursor.anchor)), "Zoom in"),
      button("−", () => timeline.attempt(() => view.zoom(2, timeline.cursor.anchor)), "Zoom out"),
      button("Whole job", () => timeline.attempt(() => view.reset())),
      button(["Keys ", element("kbd", "?")], () => this.keys.showModal()),
      this.keys,
    );
  }

  update() {
    this.align.value = this.timeline.ranks.align;
    this.path.ariaPressed = `${this.timeline.ranks.showsPath}`;
  }
}
