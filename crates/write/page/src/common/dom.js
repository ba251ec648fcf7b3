// The elements that the pages are made of. Text only ever becomes a text node.

import { percent } from "page/common/units.js";

/** The JSON that the document carries. */
export const embedded = () => JSON.parse(document.getElementById("data")?.textContent ?? "null");

/** @param {Child} child @returns {(Node | string)[]} */
export function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (typeof child === "number") return [`${child}`];
  return child ? [child] : [];
}

/**
 * `selector` is a tag with classes, as in `p.soft`.
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T | `${T}.${string}`} selector @param {Child[]} children
 */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(/** @type {T} */ (tag));
  made.classList.add(...classes);
  made.append(...nodes(children));
  return made;
}

/** @param {Element} parent @param {Child[]} children */
export const fill = (parent, ...children) => parent.replaceChildren(...nodes(children));

/** @template {HTMLElement} T @param {T} made @param {Partial<CSSStyleDeclaration>} style */
export function styled(made, style) {
  Object.assign(made.style, style);
  return made;
}

/** `name` says what a sign stands for. @param {Child} text @param {() => void} action @param {string} [name] */
export function button(text, action, name) {
  const made = element("button.plain", text);
  made.addEventListener("click", action);
  return name ? Object.assign(made, { ariaLabel: name, title: name }) : made;
}

/** @param {string} id @param {string} title @param {Child} note @param {Child} body @param {Child[]} controls */
export function section(id, title, note, body, ...controls) {
  const head = element("div.head", element("h2", title), element("span.soft", note), controls);
  return Object.assign(element("section", head, body), { id });
}

/** @param {string} colour */
const cssColour = (colour) => (colour.startsWith("--") ? `var(${colour})` : colour);

/** @param {string} colour */
export const swatch = (colour) => styled(element("span.swatch"), { background: cssColour(colour) });

/** @param {{ name: string, colour: string }[]} items */
export const legend = (items) =>
  element(
    "div.legend",
    items.map(({ name, colour }) => element("span", swatch(colour), name)),
  );

/** One bar of several parts. @param {{ colour: string, share: number }[]} parts */
export function stack(parts) {
  const pieces = parts.map(({ colour, share }) =>
    styled(element("div"), { background: cssColour(colour), width: percent(share) }),
  );
  return element("div.stack", pieces);
}

/**
 * Calls `choose` with the place of the first name now, and with that of any other when it is pressed.
 * @param {string[]} names @param {(place: number) => void} choose
 */
export function tabs(names, choose) {
  const buttons = names.map((name) => element("button", name));
  /** @param {number} place */
  const press = (place) => {
    for (const one of buttons) one.ariaPressed = `${one === buttons[place]}`;
    choose(place);
  };
  for (const [place, one] of buttons.entries()) one.addEventListener("click", () => press(place));
  press(0);
  return element("div.tabs", buttons);
}

/** Keys with Ctrl, Alt or Meta belong to the browser. @param {KeyboardEvent} event */
export const isShortcut = (event) => event.ctrlKey || event.metaKey || event.altKey;

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : `${error}`);
