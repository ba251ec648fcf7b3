// Ranks side by side: heat maps, and who waits for whom.

// Waits are hot by their size. A part of a step is hot by how far it lies above that step's least.
function heats({ name, columns, cells }) {
  const least = columns.map((_, column) => Math.min(...cells.filter((cell, place) => cell != null && place % columns.length === column)));
  const above = cells.map((cell, place) => (cell == null ? 0 : cell - (name === "Waiting" ? 0 : least[place % columns.length])));
  // Differences that are small beside a step stay pale.
  const scale = Math.max(...above, 0.1 * (name === "Waiting" ? report.time.duration_ns : report.steps.median_ns || report.time.duration_ns));
  return above.map((excess) => excess / scale);
}

function heatMap(map) {
  const { name, rows, columns, cells } = map;
  const [isWaiting, heat] = [name === "Waiting", heats(map)];
  const [left, top, tall] = [44 + 7 * Math.max(...rows.map((row) => row.length)), 34, Math.max(6, Math.min(36, 300 / rows.length))];
  const wide = (width) => (width - left) / columns.length;
  const draw = (pen, width) => {
    const [each, hot, well, ink] = [wide(width), themed("--hot"), themed("--well"), themed("--ink")];
    const gap = Math.min(each, tall) > 12 ? 2 : 0.5;
    cells.forEach((cell, place) => {
      const [x, y] = [left + (place % columns.length) * each, top + Math.floor(place / columns.length) * tall];
      box(pen, well, x, y, each - gap, tall - gap);
      pen.globalAlpha = 0.8 * heat[place];
      box(pen, hot, x, y, each - gap, tall - gap);
      pen.globalAlpha = 1;
      if (cell != null && each > 52 && tall > 15) label(pen, duration(cell), x + each / 2, y + tall / 2, "center", ink);
    });
    const every = Math.ceil((10 + 7 * Math.max(...columns.map((column) => column.length))) / each);
    label(pen, isWaiting ? "waited for rank" : "step", (left + width) / 2, 7, "center");
    columns.forEach((column, place) => place % every || label(pen, column, left + (place + 0.5) * each, top - 10, "center"));
    rows.forEach((row, place) => place % Math.ceil(13 / tall) || label(pen, `rank ${row}`, left - 8, top + (place + 0.5) * tall, "right"));
  };
  const describe = (x, y, width) => {
    const [row, column] = [Math.floor((y - top) / tall), Math.floor((x - left) / wide(width))];
    const cell = rows[row] && columns[column] && cells[row * columns.length + column];
    if (cell == null) return null;
    const what = isWaiting ? `waited for rank ${columns[column]}` : `in step ${columns[column]}`;
    return [`Rank ${rows[row]} ${what}`, `${name} ${duration(cell)}`];
  };
  return chart(`${name} by rank`, top + rows.length * tall + 4, draw, describe);
}

function ranksSection() {
  if (report.heat.length === 0) return null;
  const [{ rows, all }, map] = [report.ranks, element("div")];
  const choice = tabs(report.heat.map(({ name }) => name), (place) => map.replaceChildren(heatMap(report.heat[place])));
  const columns = [
    textColumn("Rank", "label", "number"),
    { ...textColumn("Time", "computing_ns"), show: (_, row) => timeStack(row) },
    timeColumn("Computing", "computing_ns"),
    timeColumn("Others waited", "kept_waiting_ns"),
    timeColumn("It waited", "waited_ns"),
    textColumn("Mostly for", "waits_for", "number"),
  ];
  const note = all > rows.length && `the table has ${rows.length} of ${count(all)}`;
  return section("ranks", "Rank by rank", note, element("div.pair", map, table(columns, rows)), choice);
}
