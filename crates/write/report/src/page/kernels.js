// The heaviest kernels and collectives, and the pipes that bound them.

const PIPE_MEANINGS = {
  vec: "vector arithmetic",
  mac: "cube arithmetic",
  scalar: "scalar instructions",
  mte1: "L1 to the cube",
  mte2: "moving data in",
  mte3: "moving data out",
  fixpipe: "the cube's results out",
};

// The heaviest types have the same colour everywhere.
function typeColour(type) {
  return PALETTE[report.kernels.type.rows.findIndex((row) => row.type === type)] ?? "#8a93a8";
}

function groupTable(rows, colourOf) {
  const most = Math.max(...rows.map((row) => row.share));
  const columns = [
    { name: "Name", kind: "text", value: (row) => row.name ?? row.type },
    textColumn("Input shapes", "input_shapes", "text"),
    { name: "Core", value: (row) => (row.core === "COMMUNICATION" ? null : row.core) },
    { ...textColumn("Count", "count", "number"), show: count },
    timeColumn("Total", "total_ns"),
    { ...textColumn("Share", "share", "number"), show: percent },
    { ...textColumn("", "share"), show: (share, row) => stack([{ colour: colourOf(row.type), share: share / most }]) },
    ...["p50", "p90", "p99"].map((name) => timeColumn(name, `${name}_ns`)),
    timeColumn("Max", "max_ns"),
    { ...textColumn("Bound by", "bound"), show: (pipe, row) => `${pipe} ${Math.round(100 * (row.pipes[pipe] ?? 0))}%` },
  ];
  return table(columns, rows);
}

function kernelsSection() {
  if (report.kernels.type.all === 0) return null;
  const [groupings, body, note] = [["type", "name", "shape"], element("div"), element("span")];
  const search = Object.assign(element("input"), { type: "search", placeholder: "Filter", ariaLabel: "Filter kernels" });
  let grouping;
  const fill = () => {
    const { rows, all } = report.kernels[grouping];
    const texts = (row) => [row.type, row.name, row.core, row.input_shapes].join(" ").toLowerCase();
    const found = rows.filter((row) => texts(row).includes(search.value.toLowerCase()));
    note.textContent = all > rows.length ? `the heaviest ${rows.length} of ${count(all)}` : "";
    body.replaceChildren(found.length > 0 ? groupTable(found, typeColour) : element("p.soft", "No kernel here matches."));
  };
  search.addEventListener("input", fill);
  const choice = tabs(groupings.map((name) => `By ${name}`), (place) => {
    grouping = groupings[place];
    fill();
  });
  return section("kernels", "Top kernels", note, body, search, choice);
}

function collectivesSection() {
  const { rows } = report.collectives;
  return rows.length > 0 && section("collectives", "Collectives", "", groupTable(rows, () => "--exposed"));
}

function pipesSection() {
  const counted = sum(report.pipes.map((pipe) => pipe.bounding_ns));
  if (counted === 0) {
    return section("pipes", "Pipe use", "not counted; collect with --aic-metrics=PipeUtilization", []);
  }
  const bounds = report.pipes.map(({ name, bounding_ns }, place) => {
    const share = bounding_ns / counted;
    return { name: `${name} (${PIPE_MEANINGS[name]}) bounds ${percent(share)}`, share, colour: PALETTE[place] };
  });
  const ratio = (pipe) => (share, row) =>
    styled(element("span.ratio", `${Math.round(100 * share)}%`), {
      background: `color-mix(in srgb, var(--computing) ${Math.min(share, 1) * 60}%, transparent)`,
      fontWeight: row.bound === pipe ? 700 : 400,
    });
  const columns = [
    textColumn("Type", "type", "text"),
    textColumn("Core", "core"),
    timeColumn("Total", "total_ns"),
    ...report.pipes.map(({ name }) => ({ name, kind: "number", value: (row) => row.pipes[name], show: ratio(name) })),
  ];
  const bounding = bounds.filter((bound) => bound.share > 0);
  const body = [
    styled(stack(bounding), { height: "14px" }),
    styled(legend(bounding), { marginBottom: "8px" }),
    table(columns, report.kernels.type.rows.filter((row) => row.bound)),
  ];
  return section("pipes", "Pipe use", "the kernel time that each pipe bounds, and its share of each type's cycles", body);
}
