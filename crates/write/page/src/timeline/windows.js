// Keeps the blocks of the lanes on the screen, and asks for new ones when the view has left them.

/** How far beyond each edge of the view a request reaches, as a share of the view. */
const MARGIN = 0.15;
const MOST_KEPT = 2000;

export class Windows {
  /** @type {Map<string, { from: number, to: number, resolution: number, data: LaneData }>} */
  kept = new Map();
  isBusy = false;

  /** @param {Source} source @param {() => void} changed @param {(error: unknown) => void} failed */
  constructor(source, changed, failed) {
    this.source = source;
    this.changed = changed;
    this.failed = failed;
  }

  /** It may be of an earlier view, until the right one arrives. @param {Strip} strip */
  of(strip) {
    return this.kept.get(strip.id)?.data;
  }

  /**
   * Only one request is under way at a time, so a fast zoom skips the views in between.
   * @param {Strip[]} strips @param {import("page/timeline/viewport.js").Viewport} view
   * @param {(capture: number) => number} shift
   */
  need(strips, view, shift) {
    // Powers of two, so that blocks keep their edges while the view moves.
    const resolution = 2 ** Math.max(0, Math.ceil(Math.log2(view.nanosPerPixel)));
    const stale = strips.filter(({ id, capture }) => {
      const kept = this.kept.get(id);
      return !(
        kept?.resolution === resolution &&
        kept.from <= view.from - shift(capture) &&
        kept.to >= view.to - shift(capture)
      );
    });
    if (this.isBusy || stale.length === 0) return;
    if (this.kept.size > MOST_KEPT)
      this.kept = new Map([...this.kept].filter(([id]) => strips.some((strip) => strip.id === id)));
    const margin = MARGIN * (view.to - view.from);
    const groups = [...new Set(stale.map((strip) => strip.capture))].map((capture) => ({
      capture,
      from: Math.floor(view.from - margin - shift(capture)),
      to: Math.ceil(view.to + margin - shift(capture)),
      strips: stale.filter((strip) => strip.capture === capture),
    }));
    this.fetch(resolution, groups);
  }

  /** @param {number} resolution @param {{ capture: number, from: number, to: number, strips: Strip[] }[]} groups */
  async fetch(resolution, groups) {
    this.isBusy = true;
    /** @type {WindowRequest[]} */
    const requests = groups.map(({ strips, ...rest }) => ({
      ...rest,
      lanes: strips.map(({ track, lane }) => [track, lane]),
    }));
    try {
      const answers = await this.source.window(resolution, requests);
      for (const [group, { from, to, strips }] of groups.entries()) {
        for (const [place, { id }] of strips.entries())
          this.kept.set(id, { from, to, resolution, data: answers[group][place] });
      }
      this.changed();
    } catch (error) {
      this.failed(error);
    }
    this.isBusy = false;
  }
}
