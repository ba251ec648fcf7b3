// The SQL box. A row with a start leads to the timeline.

import { button, element, fill, messageOf, section } from "page/common/dom.js";
import { showColumn, table } from "page/common/table.js";
import { count } from "page/common/units.js";
import { ask } from "page/viewer/server.js";

const EXAMPLE = "SELECT capture, name, start_ns, duration_ns FROM kernels ORDER BY duration_ns DESC LIMIT 20";

/** @typedef {{ cells: Cell[], place: Place | null }} ResultRow */

export class SqlBox {
  input = Object.assign(element("textarea"), { rows: 2, value: EXAMPLE, spellcheck: false, ariaLabel: "SQL query" });
  result = element("div");
  status = Object.assign(element("span"), { role: "status", textContent: "Ctrl+Enter runs it" });
  running = new AbortController();

  /** @param {Show} show @param {string[]} views @param {() => void} changed */
  constructor(show, views, changed) {
    this.show = show;
    const list = element(
      "details",
      element("summary.soft", "Views and their columns"),
      views.map((view) => element("p", element("code", view))),
    );
    this.element = section(
      "sql",
      "SQL",
      this.status,
      [this.input, list, this.result],
      button("Run", () => this.run()),
    );
    this.input.addEventListener("input", changed);
    this.input.addEventListener(
      "keydown",
      (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && this.run(),
    );
  }

  /** Empty until the user changes it. */
  get query() {
    return this.input.value === EXAMPLE ? "" : this.input.value;
  }

  set query(text) {
    this.input.value = text || EXAMPLE;
  }

  async run() {
    this.running.abort();
    this.running = new AbortController();
    const { signal } = this.running;
    this.status.textContent = "Running…";
    try {
      /** @type {{ columns: string[], rows: ResultRow[], is_cut: boolean }} */
      const { columns, rows, is_cut } = await ask("sql", { query: this.input.value }, signal);
      /** @type {Column<ResultRow>[]} */
      const shown = columns.map((name, place) => {
        const kind = rows.some((row) => typeof row.cells[place] === "number") ? "number" : "text";
        return { name, kind, isKept: true, value: (row) => row.cells[place] };
      });
      fill(this.result, table(rows, [showColumn((row) => row.place, this.show), ...shown]));
      this.status.textContent = is_cut
        ? `The first ${count(rows.length)} rows; npuprof sql gives all`
        : `${count(rows.length)} row${rows.length === 1 ? "" : "s"}`;
    } catch (error) {
      if (signal.aborted) return;
      this.status.textContent = "";
      fill(this.result, Object.assign(element("p.problem", messageOf(error)), { role: "alert" }));
    }
  }
}
