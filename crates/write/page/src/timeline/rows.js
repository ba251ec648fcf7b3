// Turns a rank's tracks into rows on the screen.

import { count } from "page/common/units.js";

const HEADER = 24;
const LANE = 18;
const THIN_LANE = 3;
const CURVE = 36;
const PADDING = 2;
/** A track or section with more lanes or tracks than this begins folded. */
const MOST_UNFOLDED = 8;
const QUIET_SECTIONS = /^(Counters|Host counters|Streams without)/;
/** The tracks of a folded rank, with their heights among many ranks and among few. @type {Partial<Record<TrackKind, number[]>>} */
const FOLDED = { path: [5, 15], steps: [5, 15], kernels: [16, 24], collectives: [8, 16] };

/** @param {LaneId} lane */
export const laneId = ({ capture, track, lane }) => `${capture}/${track}/${lane}`;
/** @param {number} capture @param {Track} track */
export const sectionId = (capture, track) => `${capture}/${track.section}`;
/** @param {number} capture @param {Track} track */
export const trackId = (capture, track) => `${capture}/${track.key}`;

/** @param {Rank} rank @param {Track} of @param {number} lane @param {number} top @param {number} height @returns {Strip} */
function strip({ capture }, of, lane, top, height, isOverlaid = false) {
  const where = { capture, track: of.key, lane };
  return { ...where, id: laneId(where), of, top, height, isOverlaid };
}

/** The lanes of each track lie over each other. @param {Rank} rank @param {boolean} isRoomy */
function foldedStrips(rank, isRoomy) {
  const strips = [];
  let top = PADDING;
  for (const track of rank.outline?.tracks ?? []) {
    const height = FOLDED[track.kind]?.[Number(isRoomy)];
    if (!height) continue;
    for (let lane = 0; lane < track.lanes; lane++) strips.push(strip(rank, track, lane, top, height, lane > 0));
    top += height;
  }
  return { strips, height: Math.max(top + PADDING, 33) };
}

/** @param {Rank} rank @param {Track} track @param {Set<string>} toggled @returns {Row} */
function trackRow(rank, track, toggled) {
  const id = trackId(rank.capture, track);
  const isOpen = track.lanes > 2 ? track.lanes <= MOST_UNFOLDED !== toggled.has(id) : null;
  const each = track.lanes === 0 ? CURVE : isOpen === false ? THIN_LANE : LANE;
  const lanes = Math.max(track.lanes, 1);
  const strips = Array.from({ length: lanes }, (_, lane) => strip(rank, track, lane, PADDING + lane * each, each));
  const name = track.hidden > 0 ? `${track.name} (${count(track.hidden)} too deep to draw)` : track.name;
  return { id, kind: "track", rank, name, isOpen, top: 0, height: Math.max(lanes * each, LANE) + 2 * PADDING, strips };
}

/** `toggled` has the sections and tracks that the user has folded or unfolded. @param {Rank} rank @param {Set<string>} toggled @param {number} ranks */
export function rowsOf(rank, toggled, ranks) {
  const tracks = (rank.outline?.tracks ?? []).filter((track) => track.kind !== "light");
  const inside = rank.isOpen ? { strips: [], height: HEADER } : foldedStrips(rank, ranks <= MOST_UNFOLDED);
  /** @type {Row[]} */
  const rows = [
    { id: `${rank.capture}`, kind: "rank", rank, name: rank.label, isOpen: rank.isOpen, top: 0, ...inside },
  ];
  if (!rank.isOpen) return rows;
  for (const name of new Set(["", ...tracks.map((track) => track.section)])) {
    const members = tracks.filter((track) => track.section === name);
    let isOpen = true;
    if (name) {
      const id = sectionId(rank.capture, members[0]);
      isOpen = (members.length <= MOST_UNFOLDED && !QUIET_SECTIONS.test(name)) !== toggled.has(id);
      const title = isOpen ? name : `${name} (${members.length})`;
      rows.push({ id, kind: "section", rank, name: title, isOpen, top: 0, height: HEADER - 4, strips: [] });
    }
    if (isOpen) rows.push(...members.map((track) => trackRow(rank, track, toggled)));
  }
  return rows;
}
