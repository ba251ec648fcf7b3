// The keys, which follow Perfetto's, and the dialog that lists them.

import { button, element, isShortcut } from "page/common/dom.js";

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */

/** How long a key must be down before it glides, in milliseconds. */
const GLIDE_AFTER = 180;

/** Each action's keys, their names in the dialog, and what they do. @type {[string, string, boolean?][]} */
const HELP = [
  ["W S", "Zoom in and out"],
  ["A D", "Move left and right"],
  ["0", "Show the whole job"],
  ["← → , .", "Select the event before or after, in the same lane"],
  ["↑ ↓", "Go to the lane above or below"],
  ["F", "Zoom to the selection"],
  ["M", "Mark the selected event's time, or else all that is in view"],
  ["[ ]", "Go to what launched the event, or to what it launched", true],
  ["/", "Search. Enter and Shift+Enter step through the matches"],
  ["Space", "Fold or unfold the track, section or rank"],
  ["X", "Fold or unfold the rank"],
  ["P", "Pin the rank to the top"],
  ["Shift+↑ Shift+↓", "Move the rank up or down"],
  ["C", "Light the critical path", true],
  ["Q", "Hide or show the panels", true],
  ["Esc", "Clear the selection and the range"],
  ["Drag", "Mark a range over those ranks; from the ruler, over all"],
  ["Shift+drag", "Move left and right"],
  ["Ctrl+wheel", "Zoom at the pointer"],
  ["← → ↑ ↓ Enter", "In a chart: read its values, and show one on the timeline"],
];

/** @param {boolean} isLive */
export function keysDialog(isLive) {
  const rows = HELP.filter(([, , needsServer]) => isLive || !needsServer).map(([keys, meaning]) =>
    element(
      "tr",
      element(
        "td",
        keys.split(" ").map((key) => element("kbd", key)),
      ),
      element("td.text", meaning),
    ),
  );
  const dialog = element("dialog");
  dialog.ariaLabel = "Keys";
  dialog.append(
    element(
      "div.head",
      element("h2", "Keys"),
      element("span.soft"),
      button("Close", () => dialog.close()),
    ),
    element("table", rows),
  );
  return dialog;
}

/** The moves that go on while their key is down. `amount` is 1 for one press. @param {Timeline} timeline */
function glides(timeline) {
  const { view, cursor } = timeline;
  const around = () =>
    timeline.pointer && timeline.pointer.x > view.left ? view.timeAt(timeline.pointer.x) : cursor.anchor;
  /** @type {Record<string, (amount: number) => void>} */
  const moves = {
    w: (amount) => view.zoom(0.7 ** amount, around()),
    s: (amount) => view.zoom(0.7 ** -amount, around()),
    a: (amount) => view.move(-100 * amount),
    d: (amount) => view.move(100 * amount),
  };
  return moves;
}

/** @param {Timeline} timeline @returns {Record<string, () => unknown>} */
function actions(timeline) {
  const { view, cursor, ranks } = timeline;
  const rank = () => (cursor.row ?? ranks.rows[0]).rank;
  const chosen = () => (timeline.selected ? ranks.shifted(timeline.selected) : timeline.marked);
  /** @param {number} by */
  const reorder = (by) => {
    ranks.move(rank(), by);
    if (cursor.row) timeline.scrollTo(cursor.row);
  };
  return {
    0: () => view.reset(),
    arrowleft: () => cursor.step(-1),
    arrowright: () => cursor.step(1),
    ",": () => cursor.step(-1),
    ".": () => cursor.step(1),
    arrowup: () => cursor.climb(-1),
    arrowdown: () => cursor.climb(1),
    "shift+arrowup": () => reorder(-1),
    "shift+arrowdown": () => reorder(1),
    f: () => view.frame(chosen() ?? view.whole),
    m: () => {
      const span = timeline.selected
        ? ranks.shifted(timeline.selected)
        : { start: Math.round(view.from), end: Math.round(view.to) };
      timeline.mark({
        ...span,
        captures: timeline.selected ? [timeline.selected.capture] : ranks.order.map((one) => one.capture),
      });
    },
    "[": () => timeline.selected?.cause && timeline.reveal(timeline.selected.cause, false),
    "]": () => timeline.selected?.effects?.[0] && timeline.reveal(timeline.selected.effects[0], false),
    " ": () => cursor.toggle(),
    x: () => cursor.toggle(true),
    p: () => ranks.pin(rank()),
    c: () => timeline.source.isLive && timeline.lightPath(!ranks.showsPath),
    escape: () => {
      timeline.mark(null);
      return timeline.select(null);
    },
  };
}

/** Letters work anywhere in `scope` outside a text field. Arrows and Space need the timeline's focus. @param {Timeline} timeline @param {HTMLElement} scope */
export function listenToKeys(timeline, scope) {
  const [moves, acts] = [glides(timeline), actions(timeline)];
  /** When each held key last moved the view. @type {Map<string, number>} */
  const held = new Map();
  /** @param {string} key */
  const glide = (key) => {
    const [since, now] = [held.get(key), performance.now()];
    if (since === undefined) return;
    if (now > since) {
      moves[key](Math.min(now - since, 50) / 90);
      held.set(key, now);
      timeline.redraw();
    }
    requestAnimationFrame(() => glide(key));
  };
  // Each action waits for the one before, because it starts from what that one selects.
  let queue = Promise.resolve();

  scope.addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.target);
    const key = (event.shiftKey && event.key.startsWith("Arrow") ? "shift+" : "") + event.key.toLowerCase();
    const needsFocus = key.includes("arrow") || key === " ";
    if (
      isShortcut(event) ||
      target.closest("input, textarea, select, dialog") ||
      (needsFocus && target !== timeline.canvas)
    )
      return;
    if (key === "/") timeline.search.input.select();
    else if (key === "?") timeline.toolbar.keys.showModal();
    else if (moves[key] && !held.has(key)) {
      moves[key](1);
      held.set(key, performance.now() + GLIDE_AFTER);
      glide(key);
    } else if (acts[key]) {
      [timeline.cursor.speaks, timeline.pointer] = [true, null];
      queue = queue.then(() => timeline.attempt(acts[key]));
    } else if (!moves[key]) return;
    event.preventDefault();
    timeline.redraw();
  });
  addEventListener("keyup", (event) => held.delete(event.key.toLowerCase()));
  addEventListener("blur", () => held.clear());
}
