// Idle time: all of it by cause, and the longest gaps.

import { legend, section, stack, styled } from "page/common/dom.js";
import { PALETTE } from "page/common/pen.js";
import { numberColumn, showColumn, table, textColumn, timeColumn } from "page/common/table.js";
import { count, duration, percent, sum } from "page/common/units.js";

/** @type {Panel} */
export function idlePanel({ idle: { rows, all, total_ns }, ranks, lacks }, show) {
  if (rows.length === 0) return null;
  const names = [...new Set(rows.map((row) => row.cause))];
  /** @param {string} cause */
  const colourOf = (cause) => PALETTE[names.indexOf(cause) % PALETTE.length];
  const causes = names.map((cause) => {
    const share = sum(rows.filter((row) => row.cause === cause).map((row) => row.total_ns)) / total_ns;
    return { name: `${cause} ${percent(share)}`, colour: colourOf(cause), share };
  });
  causes.sort((a, b) => b.share - a.share);
  const list = table(rows, [
    showColumn((row) => row.place, show),
    { name: "Cause", value: (row) => row.cause },
    textColumn("Behind it", (row) => row.behind),
    textColumn("Called from", (row) => row.line),
    timeColumn("Idle", (row) => row.total_ns),
    numberColumn("Share", (row) => row.total_ns / total_ns, percent),
    {
      name: "",
      value: (row) => row.total_ns,
      show: (row) => stack([{ colour: colourOf(row.cause), share: row.total_ns / rows[0].total_ns }]),
    },
  ]);
  const note = `${duration(total_ns)}${ranks.all > 1 ? " on all devices" : ""}${all > rows.length ? `; the largest ${rows.length} of ${count(all)}` : ""}${lacks.launches && `; its causes are ${lacks.launches}`}`;
  return section("idle", "Idle time by cause", note, [styled(stack(causes), { height: "14px" }), legend(causes), list]);
}

/** @type {Panel} */
export function gapsPanel({ gaps, ranks }, show) {
  const rows = table(gaps, [
    showColumn((gap) => gap.place, show),
    timeColumn("Idle", (gap) => gap.duration_ns),
    { name: "Rank", kind: "number", value: (gap) => (ranks.all > 1 ? gap.rank : null) },
    numberColumn("Step", (gap) => gap.step, String),
    timeColumn("At", (gap) => gap.at_ns),
    textColumn("The host was", (gap) => gap.host),
    textColumn("Next kernel", (gap) => gap.next_kernel),
  ]);
  return gaps.length > 0 && section("gaps", "Longest idle gaps", "", rows);
}

/** The gaps as the timeline shades them. @param {Answers} answers */
export function gapSpans({ gaps }) {
  return gaps.map(({ at_ns, duration_ns, host, device, place }) => {
    return { capture: place?.capture ?? -1, track: `d${device}.kernels`, start: at_ns, end: at_ns + duration_ns, host };
  });
}
