// The timeline's source in a report: the blocks that the file holds.

import { hasWords, partitionPoint } from "page/common/units.js";
import { unpacked } from "page/timeline/packed.js";

/** How many blocks a view should have at least, so that it is never one solid bar. */
const LEAST_BLOCKS = 40;

/** Puts the finer blocks of each close-up in the place of the coarse ones that they divide. @param {StoredRank} rank */
function lanesOf({ tracks, lanes, closeups, names }) {
  const keys = tracks.flatMap((track) =>
    Array.from({ length: Math.max(track.lanes, 1) }, (_, lane) => `${track.key}/${lane}`),
  );
  const all = lanes.map((lane) => unpacked(lane, names));
  for (const [place, packed] of closeups.flat()) {
    const fine = unpacked(packed, names).blocks;
    const { blocks } = all[place];
    const before = blocks.filter((block) => block.place < fine[0].place);
    all[place].blocks = [...before, ...fine, ...blocks.filter((block) => block.place > fine[fine.length - 1].place)];
  }
  return new Map(keys.map((key, place) => [key, all[place]]));
}

/** A query that names a field, such as `type=Add & name=…`, can only be matched by its first value. @param {string} query */
function matcher(query) {
  const exact = /^(?:type|span)=(.*?)(?: & \w+=|$)/s.exec(query)?.[1];
  return (/** @type {Block} */ block) => (exact ? block.name === exact : hasWords(block.name, query));
}

/** @param {StoredRank[]} ranks @returns {Source} */
export function storedSource(ranks) {
  const byCapture = new Map(ranks.map((rank) => [rank.capture, { rank, lanes: lanesOf(rank) }]));
  /** @param {number} capture @param {string} track @param {number} lane @returns {LaneData} */
  const laneOf = (capture, track, lane) =>
    byCapture.get(capture)?.lanes.get(`${track}/${lane}`) ?? { blocks: [], samples: [], peak: 0 };
  /** @param {number} capture */
  const tracksOf = (capture) => byCapture.get(capture)?.rank.tracks ?? [];
  return {
    captures: ranks.map(({ capture, rank, label }) => ({ capture, rank, label })),
    isLive: false,
    outline: async (capture) => ({
      extent: null,
      tracks: [],
      holes: [],
      loss: null,
      ...byCapture.get(capture)?.rank,
      shift: 0,
    }),
    window: async (_, requests) =>
      requests.map(({ capture, lanes }) => lanes.map(([track, lane]) => laneOf(capture, track, lane))),
    async event({ capture, track, lane, place, time = 0 }) {
      const { blocks } = laneOf(capture, track, lane);
      const later = partitionPoint(blocks, (block) =>
        place === undefined ? block.start <= time : block.place <= place,
      );
      const [before, after] = [blocks[later - 1], blocks[later]];
      const block =
        !before || (place === undefined && after && after.start - time < time - before.end) ? after : before;
      return block ? { ...block, capture, track, lane } : null;
    },
    async search(capture, query, { index, time = 0 }) {
      const matches = matcher(query);
      // A stream repeats the kernels of the track of all kernels.
      const spots = tracksOf(capture)
        .filter((track) => track.kind !== "stream")
        .flatMap(({ key: track, lanes }) =>
          Array.from({ length: lanes }, (_, lane) =>
            laneOf(capture, track, lane)
              .blocks.filter(matches)
              .map((block) => ({ ...block, capture, track, lane })),
          ).flat(),
        );
      spots.sort((a, b) => a.start - b.start);
      const place =
        index === undefined
          ? partitionPoint(spots, (spot) => spot.start < time)
          : index < 0
            ? spots.length + index
            : index;
      return { total: spots.length, index: place, spot: spots[place] ?? null };
    },
    closest(capture, { start, end }) {
      const { blocks } = laneOf(capture, tracksOf(capture).find((track) => track.kind === "kernels")?.key ?? "", 0);
      const first = partitionPoint(blocks, (block) => block.end < start - (end - start));
      const merged = blocks
        .slice(
          first,
          partitionPoint(blocks, (block) => block.start <= end + (end - start)),
        )
        .filter((block) => block.count > 1);
      const widest = merged.reduce((most, block) => Math.max(most, block.end - block.start), 0);
      return LEAST_BLOCKS * widest;
    },
  };
}
