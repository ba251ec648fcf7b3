// The view as the end of the page's address, so that it can be sent to a colleague.

/** @typedef {import("page/timeline/timeline.js").Timeline} Timeline */
/** @typedef {{ timeline: Timeline, drawer: import("page/viewer/drawer.js").Drawer, sql: import("page/viewer/sql.js").SqlBox }} Parts */

/** Whatever is no number is left out, because anyone may have edited the address. @param {string | null} list */
const numbers = (list) => (list ? list.split("_").map(Number).filter(Number.isFinite) : []);

/** @param {Parts} parts */
export function addressOf({ timeline, drawer, sql }) {
  const { view, ranks, selected, marked, source } = timeline;
  /** @param {Rank[]} some */
  const list = (some) => some.map((rank) => rank.capture).join("_");
  const moved = ranks.order.findLastIndex((rank, place) => rank.capture !== source.captures[place].capture);
  const over = marked && marked.captures.length < ranks.order.length ? marked.captures : [];
  const fields = {
    view: !view.isWhole && `${Math.floor(view.from)}_${Math.ceil(view.to)}`,
    open: list(ranks.order.filter((rank) => rank.isOpen)) || (ranks.order.length === 1 && "none"),
    pin: list(ranks.order.filter((rank) => rank.isPinned)),
    order: list(ranks.order.slice(0, moved + 1)),
    fold: [...ranks.toggled].join("|"),
    top: Math.round(timeline.scroller.scrollTop),
    align: ranks.align !== "clock" && ranks.align,
    path: ranks.showsPath && 1,
    event: selected && [selected.capture, selected.track, selected.lane, selected.place].join("_"),
    range: marked && [marked.start, marked.end, ...over].join("_"),
    search: timeline.search.input.value,
    panel: drawer.current,
    sql: sql.query,
  };
  return `#${new URLSearchParams(Object.entries(fields).flatMap(([name, value]) => (value ? [[name, `${value}`]] : [])))}`;
}

/** A query is only put in its box. It does not run until the user says so. @param {Parts} parts @param {string} address */
export async function restore({ timeline, drawer, sql }, address) {
  const { view, ranks, source } = timeline;
  const fields = new URLSearchParams(address.slice(1));
  const [open, pinned, order] = ["open", "pin", "order"].map((name) => numbers(fields.get(name)));
  const all = source.captures.map((one) => one.capture);
  ranks.order = [...new Set([...order, ...all])].flatMap((capture) => ranks.byCapture.get(capture) ?? []);
  for (const rank of ranks.order) {
    rank.isOpen = fields.has("open") ? open.includes(rank.capture) : all.length === 1;
    rank.isPinned = pinned.includes(rank.capture);
  }
  const align = fields.get("align");
  ranks.align = align === "collectives" || align === "start" ? align : "clock";
  ranks.toggled = new Set(fields.get("fold")?.split("|"));
  ranks.showsPath = fields.has("path");
  const [from, to] = numbers(fields.get("view"));
  if (to > from) Object.assign(view, { from, to, isWhole: false });
  else view.reset();
  ranks.layOut();
  timeline.search.set(fields.get("search") ?? "");
  sql.query = fields.get("sql") ?? "";

  // The rows of unfolded ranks must be there before the page can scroll past them.
  for (const rank of ranks.order.filter((rank) => rank.isOpen)) await ranks.read(rank);
  timeline.scroller.scrollTop = numbers(fields.get("top"))[0] ?? 0;
  const [start, end, ...captures] = numbers(fields.get("range"));
  timeline.mark(end >= start ? { start, end, captures: captures.length > 0 ? captures : all } : null);
  const [capture, track, lane, place] = fields.get("event")?.split("_") ?? [];
  await timeline.select(place ? { capture: Number(capture), track, lane: Number(lane), place: Number(place) } : null);
  drawer.open(fields.get("panel") ?? drawer.current);
}
