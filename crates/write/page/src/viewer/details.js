// The panel with all that is known of the selected event.

import { button, element, section } from "page/common/dom.js";
import { bytes, count, duration, exactTime, percent } from "page/common/units.js";

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */

/** @type {Record<Unit, (value: number) => string>} */
const FORMATS = { ns: exactTime, bytes, share: percent, number: count, text: String };

/** @param {string} heading @param {[string, Child][]} pairs */
function group(heading, pairs) {
  const list = element(
    "dl",
    pairs.map(([name, value]) => [element("dt", name), element("dd", value)]),
  );
  return pairs.length > 0 && element("div", element("h3", heading), list);
}

/** @param {Timeline} timeline */
export function detailsPanel(timeline) {
  const { selected, ranks } = timeline;
  if (!selected)
    return element("p.soft", "Click an event, or use the arrow keys on the timeline. Drag to see what is in a range.");
  /** @param {Spot} spot */
  const link = (spot, text = spot.name) => {
    const follow = () => {
      timeline.canvas.focus();
      timeline.attempt(() => timeline.reveal(spot, false));
    };
    return Object.assign(button(text, follow), { className: "link" });
  };
  /** @param {number} capture */
  const rankOf = (capture) => ranks.byCapture.get(capture)?.label ?? "";
  const { name, kind, facts = [], cause, effects = [], lineage = [], stack = [], peers } = selected;
  const [own, ...others] = facts.map(([heading, rows]) =>
    group(
      heading,
      rows.map(([name, value, unit]) => [name, typeof value === "number" ? FORMATS[unit](value) : value]),
    ),
  );
  /** @type {[string, Child][]} */
  const members = (peers?.members ?? []).map((peer) => [
    rankOf(peer.capture),
    [
      link(peer, duration(peer.end - peer.start)),
      peer.is_last ? element("b.bad", " came last") : ` waited ${duration(peer.waited_ns)}`,
    ],
  ]);
  const groups = [
    own,
    group("On each rank", peers?.note ? [...members, ["Note", peers.note]] : members),
    others.slice(0, 2),
    group(
      cause ? "Launched by" : "Called by",
      lineage.map(([category, spot]) => [category, link(spot)]),
    ),
    group(
      "Launched",
      effects.map((spot) => [duration(spot.end - spot.start), link(spot)]),
    ),
    others.slice(2),
    stack.length > 0 &&
      element(
        "div",
        element("h3", "Python stack"),
        stack.map((frame) => element("code", frame.replace(/^.*\/(site|dist)-packages\//, ""))),
      ),
  ];
  return section("selection", name, `${kind} on ${rankOf(selected.capture)}`, element("div.facts", groups));
}
