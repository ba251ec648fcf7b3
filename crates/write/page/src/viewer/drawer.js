// The panels below the timeline, one at a time, under a bar that drags to resize them.

import { button, element, fill, styled } from "page/common/dom.js";
import { clamp } from "page/common/units.js";

const CLOSED = 34;
const KEY_STEP = 40;

export class Drawer {
  body = Object.assign(element("div.panel"), { role: "tabpanel" });
  splitter = Object.assign(element("div.splitter"), {
    tabIndex: 0,
    role: "separator",
    ariaLabel: "Height of the panels",
  });
  height = Math.round(0.36 * innerHeight);
  isOpen = true;

  /** @param {Map<string, () => Child>} panels @param {string} first @param {() => void} changed */
  constructor(panels, first, changed) {
    this.panels = panels;
    this.current = first;
    this.changed = changed;
    this.tabs = [...panels.keys()].map((name) =>
      Object.assign(
        button(name, () => this.open(name)),
        { className: "", role: "tab" },
      ),
    );
    const bar = Object.assign(element("nav", this.tabs), { role: "tablist" });
    this.element = element("div.drawer", bar, this.body);
    bar.addEventListener("keydown", ({ key }) => {
      const by = Number(key === "ArrowRight") - Number(key === "ArrowLeft");
      const tab =
        by !== 0 &&
        this.tabs.at((this.tabs.findIndex((tab) => tab.textContent === this.current) + by) % this.tabs.length);
      if (!tab) return;
      tab.click();
      tab.focus();
    });
    this.splitter.addEventListener("pointerdown", (event) => this.splitter.setPointerCapture(event.pointerId));
    this.splitter.addEventListener(
      "pointermove",
      (event) => event.buttons === 1 && this.resize(innerHeight - event.clientY),
    );
    this.splitter.addEventListener("keydown", ({ key }) =>
      this.resize(this.height + KEY_STEP * (Number(key === "ArrowUp") - Number(key === "ArrowDown"))),
    );
  }

  /** @param {number} height */
  resize(height, isOpen = true) {
    [this.height, this.isOpen] = [clamp(height, 2 * CLOSED, innerHeight - 150), isOpen];
    styled(this.element, { height: `${isOpen ? this.height : CLOSED}px` });
    this.body.hidden = !isOpen;
    this.splitter.ariaValueNow = `${Math.round((100 * this.height) / innerHeight)}`;
  }

  toggle() {
    this.resize(this.height, !this.isOpen);
  }

  /** @param {string} name */
  open(name, isOpen = true) {
    if (!this.panels.has(name)) return;
    this.current = name;
    for (const tab of this.tabs)
      Object.assign(tab, { ariaSelected: tab.textContent === name, tabIndex: tab.textContent === name ? 0 : -1 });
    this.body.ariaLabel = name;
    this.resize(this.height, isOpen);
    this.refresh();
    this.changed();
  }

  refresh() {
    fill(this.body, this.panels.get(this.current)?.());
  }
}
