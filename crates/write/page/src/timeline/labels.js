// The names to the left of the rows, with the buttons that fold, pin and move. Only those on the screen exist.

import { button, element, styled } from "page/common/dom.js";

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */

/** @param {Timeline} timeline @param {Row} row */
function labelOf({ ranks }, row) {
  const { rank } = row;
  const name = row.isOpen === null ? element("span", row.name) : button(row.name, () => ranks.toggle(row));
  Object.assign(name, { className: "name", title: row.name, ariaExpanded: row.isOpen });
  const made = element(`div.label.${row.kind}`, name);
  if (row.kind === "rank") {
    /** @param {string} sign @param {string} title */
    const flag = (sign, title) =>
      made.append(Object.assign(element("span.bad", sign), { title, role: "img", ariaLabel: title }));
    if (rank.outline?.loss) flag("⚠", rank.outline.loss);
    const kinds = rank.outline?.tracks.map((track) => track.kind) ?? [];
    if (kinds.includes("collectives") && !kinds.includes("kernels"))
      flag("∅", "Its profile has no kernels, so an empty stretch need not be idle.");
    if (rank.outline?.shift === null)
      flag("≠", "It shares no collective with the other ranks, so it keeps its own clock.");
  }
  if (row.kind === "rank" && ranks.order.length > 1) {
    const pin = button(rank.isPinned ? "★" : "☆", () => ranks.pin(rank), `Pin ${rank.label}`);
    pin.ariaPressed = `${rank.isPinned}`;
    const up = button("↑", () => ranks.move(rank, -1), `Move ${rank.label} up`);
    const down = button("↓", () => ranks.move(rank, 1), `Move ${rank.label} down`);
    made.append(element("span.tools", up, down, pin));
  }
  // The timeline's keys do all of this, so the buttons are no stops for Tab, and leave the focus where it is.
  for (const one of made.querySelectorAll("button")) one.tabIndex = -1;
  return made;
}

export class Labels {
  element = element("div.labels");
  /** @type {Map<string, { state: string, made: HTMLElement }>} */
  shown = new Map();

  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.element.addEventListener("mousedown", (event) => {
      event.preventDefault();
      timeline.canvas.focus({ preventScroll: true });
    });
  }

  update() {
    const { visible, cursor } = this.timeline;
    const before = this.shown;
    this.shown = new Map();
    for (const { row, top } of visible) {
      const state = JSON.stringify([
        row.name,
        row.isOpen,
        row.rank.isPinned,
        row.rank.outline?.loss,
        row.rank.outline?.shift,
        row.rank.loaded,
      ]);
      const kept = before.get(row.id);
      const made = kept?.state === state ? kept.made : this.element.appendChild(labelOf(this.timeline, row));
      styled(made, { top: `${top}px`, height: `${row.height}px`, zIndex: row.rank.isPinned ? "1" : "" });
      made.classList.toggle("current", cursor.row?.id === row.id);
      this.shown.set(row.id, { state, made });
    }
    for (const [id, { made }] of before) {
      if (this.shown.get(id)?.made !== made) made.remove();
    }
  }
}
