// What lies under a point of the timeline, and what the tooltip says of it.

import { duration, exactTime, partitionPoint } from "page/common/units.js";
import { RULER } from "page/timeline/overlays.js";
import { gapsOn, holesOn, titleOf, valueText } from "page/timeline/paint.js";

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */

/** How many pixels the pointer may miss a block by. */
const REACH = 2;

/** @param {Span & { name: string, count?: number, busy?: number }} block @returns {Lines} */
export function blockLines(block) {
  const { start, end, count = 1, busy = 1 } = block;
  return [
    titleOf(block),
    `${exactTime(end - start)} from ${exactTime(start)}`,
    count > 1 && `Merged; ${Math.round(100 * busy)}% busy`,
  ];
}

/** @param {Track} track @param {Sample} sample @returns {Lines} */
export function sampleLines(track, [time, most, last]) {
  const peak = most > last && `after a peak of ${valueText(track, most)}`;
  return [`${track.name}: ${valueText(track, last)}`, peak, `from ${exactTime(time)}`];
}

/** Pinned rows come first, and cover those that scroll beneath them. @param {Timeline} timeline @param {number} y */
export function rowAt(timeline, y) {
  return y < RULER ? undefined : timeline.visible.find(({ row, top }) => top <= y && y < top + row.height);
}

/** @param {Timeline} timeline @param {number} x @param {number} y @returns {{ strip?: Strip, block?: Block, lines: Lines }} */
export function probe(timeline, x, y) {
  const { view, ranks, windows } = timeline;
  const found = rowAt(timeline, y);
  if (!found || x < view.left) return { lines: [] };
  const { row, top } = found;
  const time = view.timeAt(x) - ranks.shift(row.rank.capture);
  const strips = row.strips.filter((strip) => strip.top <= y - top && y - top < strip.top + strip.height).reverse();
  /** @param {Span} span */
  const distance = ({ start, end }) => Math.max(start - time, time - end, 0);
  const near = strips.flatMap((strip) => {
    const blocks = windows.of(strip)?.blocks ?? [];
    const later = partitionPoint(blocks, (block) => block.start <= time);
    return blocks.slice(Math.max(later - 1, 0), later + 1).map((block) => ({ strip, block }));
  });
  const [nearest] = near.toSorted((a, b) => distance(a.block) - distance(b.block));
  if (nearest && distance(nearest.block) <= REACH * view.nanosPerPixel)
    return { ...nearest, lines: blockLines(nearest.block) };

  const [strip] = strips;
  if (!strip) return { lines: row.kind === "rank" ? [row.rank.outline?.loss] : [] };
  const sample = windows.of(strip)?.samples.findLast(([at]) => at <= time);
  if (sample) return { strip, lines: sampleLines(strip.of, sample) };
  const hole = holesOn(row.rank, strip.of).find((hole) => distance(hole) === 0);
  if (hole)
    return {
      strip,
      lines: [
        `Data lost for ${duration(hole.end - hole.start)}`,
        "The device may have been busy.",
        row.rank.outline?.loss,
      ],
    };
  const gap = gapsOn(timeline, strip).find((gap) => distance(gap) === 0);
  return { strip, lines: gap ? [`Idle for ${duration(gap.end - gap.start)}`, `The host was ${gap.host}`] : [] };
}
