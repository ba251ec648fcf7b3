// The time breakdown, the steps, the findings, the idle gaps and the health.

function headerBlock() {
  const { partial, unusable } = report.health;
  const badge = partial || unusable ? element("a.badge.bad", "Data was lost") : element("a.badge.good", "Capture complete");
  const facts = [report.chip, report.extent, report.filtered && "a selection"].filter(Boolean).join(" · ");
  return element("header", element("h1", report.title), element("span.soft", facts), Object.assign(badge, { href: "#health" }));
}

function breakdownSection() {
  const { time, steps, ranks } = report;
  const figure = ({ name, key, colour }) => {
    const share = element("b", percent(time[key] / time.duration_ns));
    return element("div", element("span.soft", swatch(colour), name), share, element("span.soft", duration(time[key])));
  };
  const step = steps.shown.length > 1 && element("div", element("span.soft", "Median step"), element("b", duration(steps.median_ns)));
  const note = duration(time.duration_ns) + (ranks.all > 1 ? " on the mean device" : "");
  return section("time", "Where the time went", note, [timeStack(time), element("div.figures", PARTS.map(figure), step)]);
}

function stepsSection() {
  const { shown, run } = report.steps;
  if (shown.length === 0) return null;
  const [left, bottom, most] = [56, 18, Math.max(...shown.map((step) => step.duration_ns))];
  const pitch = (width) => Math.min((width - left) / shown.length, 72);
  const draw = (pen, width, height) => {
    const [y, each] = [(time) => (height - bottom) - (time / most) * (height - bottom - 6), pitch(width)];
    valueAxis(pen, ticks(0, most, 4), y, left, width, duration);
    const [gap, colours] = [each > 4 ? each * 0.2 : 0, PARTS.map((part) => themed(part.colour))];
    shown.forEach((step, place) => {
      let below = 0;
      PARTS.forEach(({ key }, part) => {
        box(pen, colours[part], left + place * each + gap / 2, y(below + step[key]), each - gap, y(0) - y(step[key]));
        below += step[key];
      });
      const isLabelled = place % Math.ceil((14 + 7 * `${shown.at(-1).step}`.length) / each) === 0;
      if (isLabelled && (place + 0.5) * each + 3.5 * `${step.step}`.length < width - left) label(pen, step.step, left + (place + 0.5) * each, height - 7, "center");
    });
  };
  const describe = (x, _, width) => {
    const step = shown[Math.floor((x - left) / pitch(width))];
    return step && [`Step ${step.step}: ${duration(step.duration_ns)}`, ...PARTS.map(({ name, key }) => `${name} ${duration(step[key])}`)];
  };
  return section("steps", "Steps", run > 1 && `the slowest of every ${run}`, chart("Time of each step", 120, draw, describe));
}

function findingsSection() {
  const card = ({ code, title, evidence, advice }) =>
    element(`article.finding.${code}`, element("h3", title), element("p.soft", evidence.join(" ")), element("p.advice", `→ ${advice}`));
  return section("findings", "Findings", "", element("div.findings", report.findings.map(card)));
}

function gapsSection(zoomTo) {
  if (report.gaps.length === 0) return null;
  const link = (_, gap) => {
    const button = element("button.plain", "Show");
    button.addEventListener("click", () => {
      zoomTo(gap.at_ns - gap.duration_ns, gap.at_ns + 2 * gap.duration_ns);
      document.getElementById("timeline").scrollIntoView();
    });
    return button;
  };
  const columns = [
    timeColumn("Idle", "duration_ns"),
    ...(report.ranks.all > 1 ? [textColumn("Rank", "rank", "number")] : []),
    textColumn("Step", "step", "number"),
    timeColumn("At", "at_ns"),
    textColumn("The host was", "host", "text"),
    textColumn("Next kernel", "next_kernel", "text"),
    { name: "", value: (gap) => gap.at_ns, show: link },
  ];
  return section("gaps", "Longest idle gaps", "", table(columns, report.gaps));
}

function healthSection() {
  const { partial, unusable, findings, all, absent } = report.health;
  const notes = [partial && `ranks that lost data: ${partial}`, unusable && `ranks that gave nothing: ${unusable}`];
  if (all > findings.length) notes.push(`${findings.length} of ${count(all)} findings; npuprof check lists all`);
  const rows = findings.map(([rank, finding]) => ({ rank, ...finding }));
  const columns = [
    { ...textColumn("", "severity"), show: (word) => element(word === "loss" ? "span.badge.bad" : "span.badge.soft", word) },
    textColumn("Rank", "rank", "number"),
    textColumn("Code", "code"),
    { ...textColumn("File", "file", "text"), show: (file, { offset }) => (offset == null ? file : `${file}, byte ${offset}`) },
    textColumn("Cause", "cause", "text"),
    textColumn("Remedy", "remedy", "text"),
  ];
  const body = [rows.length > 0 && table(columns, rows), absent.map(([output, why]) => element("p.soft", `No ${output}: ${why}.`))];
  return section("health", "Health", notes.filter(Boolean).join("; ") || "no data was lost", body.flat());
}
