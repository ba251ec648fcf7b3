// The one tooltip. Screen readers speak it, so it also tells what the keys have reached.

import { element, styled } from "page/common/dom.js";

const MARGIN = 14;
const tip = Object.assign(element("div"), { id: "tip", role: "status" });
document.body.append(tip);
/** The canvas that it speaks of. @type {Element | null} */
let owner = null;

/** Shows some lines beside a point of the window. @param {Element} canvas @param {Lines} lines @param {number} x @param {number} y */
export function showTip(canvas, lines, x, y) {
  owner = canvas;
  const text = lines.filter(Boolean).join("\n");
  if (tip.textContent !== text) tip.textContent = text;
  styled(tip, { left: "0" });
  /** @param {number} at @param {number} size @param {number} room */
  const beside = (at, size, room) => `${at + MARGIN + size > room ? Math.max(0, at - MARGIN - size) : at + MARGIN}px`;
  const { clientWidth, clientHeight } = document.documentElement;
  styled(tip, { left: beside(x, tip.offsetWidth, clientWidth), top: beside(y, tip.offsetHeight, clientHeight) });
}

/** It stays if another canvas has taken it over. @param {Element} canvas */
export function hideTip(canvas) {
  if (owner === canvas) tip.textContent = "";
}
