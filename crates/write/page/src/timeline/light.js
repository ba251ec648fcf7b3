// Which times of a lane the critical path lights. `app/viewer/src/path.rs` is the other end.

import { laneId } from "page/timeline/rows.js";

/** @type {TrackKind[]} */
const ON_HOST = ["python", "modules", "operators", "calls"];

/** The key of the track that lights a lane, or nothing if the path never runs through its kind. @param {Strip} strip */
export function lightKey({ of: { kind, key }, lane }) {
  if (kind === "kernels" || kind === "collectives") return `light.${key}.${lane}`;
  if (kind === "stream") return `light.${key}`;
  return ON_HOST.includes(kind) ? `light.${key.split(".")[0]}` : null;
}

/** The lane that lights another, if the path touches that. @param {Rank} rank @param {Strip} strip @returns {Strip[]} */
export function lightOf(rank, strip) {
  const key = lightKey(strip);
  const of = rank.outline?.tracks.find((track) => track.key === key);
  if (!of) return [];
  const where = { capture: strip.capture, track: of.key, lane: 0 };
  return [{ ...strip, ...where, id: laneId(where), of }];
}
