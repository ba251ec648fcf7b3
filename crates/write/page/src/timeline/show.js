// Takes the timeline, and the focus, to the place that a panel names.

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */

/** The tracks that a folded rank shows. @type {(TrackKind | undefined)[]} */
const FOLDED = ["steps", "kernels", "collectives"];

/** @param {Timeline} timeline @param {Place} place */
async function go(timeline, { capture, from, to, name, kind, query }) {
  const { ranks, view, source, search, cursor } = timeline;
  const rank = ranks.byCapture.get(capture ?? -1) ?? ranks.order[0];
  await (FOLDED.includes(kind) ? ranks.read(rank) : ranks.open(rank));
  timeline.mark(null);
  await timeline.select(null);
  const header = ranks.rows.find((row) => row.rank === rank);
  const row =
    ranks.rows.find((row) => row.rank === rank && row.strips.some((strip) => strip.of.kind === kind)) ?? header;
  if (header && row) {
    cursor.id = row.strips.find((strip) => strip.of.kind === kind)?.id ?? row.id;
    timeline.scrollTo(ranks.rows.findLast((row) => row.rank === rank) ?? header);
    timeline.scrollTo(header);
    timeline.scrollTo(row);
  }
  // A report knows its blocks by one name only, so there an exact time is better than a search.
  if (query && (source.isLive || from === undefined)) {
    search.set(query);
    if (await search.step(1, { capture: rank.capture, time: from ?? rank.outline?.extent?.start })) return;
  }
  if (from === undefined) return;
  const span = ranks.shifted({ capture: rank.capture, start: from, end: to ?? from });
  const isMoment = span.end === span.start;
  view.frame(
    span,
    Math.max(
      source.closest(rank.capture, { start: from, end: to ?? from }),
      isMoment ? (view.whole.end - view.whole.start) / 50 : 0,
    ),
  );
  cursor.time = (span.start + span.end) / 2;
  timeline.mark({ ...span, captures: [rank.capture], name });
}

/** @param {Timeline} timeline @returns {Show} */
export function showOn(timeline) {
  return async (place) => {
    timeline.element.closest("section")?.scrollIntoView();
    timeline.canvas.focus({ preventScroll: true });
    timeline.isShowing = true;
    await timeline.attempt(() => go(timeline, place));
    timeline.isShowing = false;
  };
}
