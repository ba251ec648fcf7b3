// What stands out, and whether the data can be trusted.

import { button, element, section } from "page/common/dom.js";
import { numberColumn, table, textColumn } from "page/common/table.js";
import { count, duration } from "page/common/units.js";

/** @type {Panel} */
export function findingsPanel({ findings }, show) {
  const cards = findings.map(({ code, title, evidence, advice, ranks, saves_ns, next, place }) =>
    element(
      `article.finding.${ranks?.length ? "culprit" : code}`,
      element("h3", title),
      element("p.soft", evidence.join(" ")),
      element(
        "p.advice",
        `→ ${advice}`,
        saves_ns ? element("b", ` A cure would save ${duration(saves_ns)} a step.`) : null,
      ),
      next && element("code.soft", next),
      place && button("Show", () => show(place)),
    ),
  );
  return cards.length > 0 && section("findings", "Findings", "", element("div.findings", cards));
}

/** @param {Answers} answers */
export function healthBadge({ health }) {
  return health.partial || health.unusable
    ? element("a.badge.bad", "Data was lost")
    : element("a.badge.good", "Capture complete");
}

/** @type {Panel} */
export function healthPanel({ health: { partial, unusable, findings, all, absent } }) {
  const notes = [
    partial && `ranks that lost data: ${partial}`,
    unusable && `ranks that gave nothing: ${unusable}`,
    all > findings.length && `${findings.length} of ${count(all)} findings; npuprof check lists all`,
  ];
  const rows = table(findings, [
    {
      name: "",
      value: (row) => row.severity,
      show: (row) => element(row.severity === "loss" ? "span.badge.bad" : "span.badge.soft", row.severity),
    },
    numberColumn("Rank", (row) => row.rank, String),
    { name: "Code", value: (row) => row.code },
    textColumn("File", (row) => (row.offset == null ? row.file : `${row.file}, byte ${row.offset}`)),
    textColumn("Cause", (row) => row.cause),
    textColumn("Remedy", (row) => row.remedy),
  ]);
  const body = [findings.length > 0 && rows, absent.map(([output, why]) => element("p.soft", `No ${output}: ${why}.`))];
  return section("health", "Health", notes.filter(Boolean).join("; ") || "no data was lost", body);
}
