// The heaviest kernels and collectives, and the pipes that bound them.

import { element, fill, legend, section, stack, styled, tabs } from "page/common/dom.js";
import { colourOf, PALETTE } from "page/common/pen.js";
import { numberColumn, showColumn, table, textColumn, timeColumn } from "page/common/table.js";
import { count, hasWords, percent, sum, threeDigits } from "page/common/units.js";

/** @type {Record<string, string>} */
const PIPE_MEANINGS = {
  vec: "vector arithmetic",
  mac: "cube arithmetic",
  scalar: "scalar instructions",
  mte1: "L1 to the cube",
  mte2: "moving data in",
  mte3: "moving data out",
  fixpipe: "the cube's results out",
};
/** @type {(keyof Answers["kernels"])[]} */
const GROUPINGS = ["type", "name", "shape"];

/** @param {GroupRow[]} rows @param {(type: string) => string} colour @param {Show} show @param {object} [order] */
function groupTable(rows, colour, show, order) {
  const most = Math.max(...rows.map((row) => row.share));
  /** @type {Column<GroupRow>[]} */
  const columns = [
    showColumn((row) => row.place, show),
    textColumn("Name", (row) => row.name ?? row.type),
    textColumn("Input shapes", (row) => row.input_shapes),
    { name: "Core", value: (row) => (row.core === "COMMUNICATION" ? null : row.core) },
    numberColumn("Count", (row) => row.count),
    timeColumn("Total", (row) => row.total_ns),
    numberColumn("Share", (row) => row.share, percent),
    {
      name: "",
      value: (row) => row.share,
      show: (row) => stack([{ colour: colour(row.type), share: row.share / most }]),
    },
    timeColumn("p50", (row) => row.p50_ns),
    timeColumn("p90", (row) => row.p90_ns),
    timeColumn("p99", (row) => row.p99_ns),
    timeColumn("Max", (row) => row.max_ns),
    numberColumn("TFLOPS", (row) => row.tflops, threeDigits),
    numberColumn("GB/s", (row) => row.gb_per_s, threeDigits),
    numberColumn("Of roofline", (row) => row.peak_share, percent),
    {
      name: "Bound by",
      value: (row) => row.bound,
      show: (row) => `${row.bound} ${Math.round(100 * (row.pipes[row.bound ?? ""] ?? 0))}%`,
    },
  ];
  return table(rows, columns, order);
}

/** @type {Panel} */
export function kernelsPanel({ kernels }, show) {
  if (kernels.type.all === 0) return null;
  const [body, note, order] = [element("div"), element("span"), {}];
  const filter = Object.assign(element("input"), {
    type: "search",
    placeholder: "Filter",
    ariaLabel: "Filter kernels",
  });
  let grouping = GROUPINGS[0];
  const update = () => {
    const { rows, all } = kernels[grouping];
    const found = rows.filter((row) =>
      hasWords([row.type, row.name, row.core, row.input_shapes].join(" "), filter.value),
    );
    note.textContent = all > rows.length ? `the heaviest ${rows.length} of ${count(all)}` : "";
    fill(
      body,
      found.length > 0 ? groupTable(found, colourOf, show, order) : element("p.soft", "No kernel here matches."),
    );
  };
  filter.addEventListener("input", update);
  const choice = tabs(
    GROUPINGS.map((name) => `By ${name}`),
    (place) => {
      grouping = GROUPINGS[place];
      update();
    },
  );
  return section("kernels", "Top kernels", note, body, filter, choice);
}

/** @type {Panel} */
export function collectivesPanel({ collectives: { rows } }, show) {
  return (
    rows.length > 0 &&
    section(
      "collectives",
      "Collectives",
      "",
      groupTable(rows, () => "--exposed", show),
    )
  );
}

/** @param {string} pipe @returns {Column<GroupRow>} */
function pipeColumn(pipe) {
  /** @param {number} share @param {GroupRow} row */
  const ratio = (share, row) =>
    styled(element("span.ratio", `${Math.round(100 * share)}%`), {
      background: `color-mix(in srgb, var(--computing) ${Math.min(share, 1) * 60}%, transparent)`,
      fontWeight: row.bound === pipe ? "700" : "400",
    });
  return numberColumn(pipe, (row) => row.pipes[pipe], ratio);
}

/** @type {Panel} */
export function pipesPanel({ pipes, kernels, lacks }, show) {
  const counted = sum(pipes.map((pipe) => pipe.bounding_ns));
  if (counted === 0) return section("pipes", "Pipe use", lacks.counters, []);
  const bounds = pipes
    .filter((pipe) => pipe.bounding_ns > 0)
    .map(({ name, bounding_ns }, place) => {
      const share = bounding_ns / counted;
      return { name: `${name} (${PIPE_MEANINGS[name]}) bounds ${percent(share)}`, share, colour: PALETTE[place] };
    });
  const rows = table(
    kernels.type.rows.filter((row) => row.bound),
    [
      showColumn((row) => row.place, show),
      textColumn("Type", (row) => row.type),
      { name: "Core", value: (row) => row.core },
      timeColumn("Total", (row) => row.total_ns),
      ...pipes.map(({ name }) => pipeColumn(name)),
    ],
  );
  const note = "the kernel time that each pipe bounds, and its share of each type's cycles";
  return section("pipes", "Pipe use", note, [styled(stack(bounds), { height: "14px" }), legend(bounds), rows]);
}
