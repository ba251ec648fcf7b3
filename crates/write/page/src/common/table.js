// A table that sorts by any column, and whose rows lead to the timeline.

import { button, element, fill } from "page/common/dom.js";
import { count, duration } from "page/common/units.js";

/** @template Row @param {string} name @param {(row: Row) => Cell} value @returns {Column<Row>} */
export const textColumn = (name, value) => ({ name, kind: "text", value });

/**
 * @template Row @param {string} name @param {(row: Row) => number | null | undefined} value
 * @param {(value: number, row: Row) => Child} format @returns {Column<Row>}
 */
export function numberColumn(name, value, format = count) {
  return { name, kind: "number", value, show: (row) => format(value(row) ?? 0, row) };
}

/** @template Row @param {string} name @param {(row: Row) => number | null | undefined} value */
export const timeColumn = (name, value) => numberColumn(name, value, duration);

/** @template Row @param {(row: Row) => Place | null | undefined} placeOf @param {Show} show @returns {Column<Row>} */
export function showColumn(placeOf, show) {
  /** @param {Row} row */
  const link = (row) => {
    const place = placeOf(row);
    return place && button("Show", () => show(place));
  };
  return { name: "", value: (row) => (placeOf(row) ? 1 : null), show: link };
}

/** @param {Cell} a @param {Cell} b */
function compare(a, b) {
  if (a == null || b == null) return Number(a != null) - Number(b != null);
  return typeof a === "number" && typeof b === "number" ? a - b : `${a}`.localeCompare(`${b}`, "en", { numeric: true });
}

/**
 * A column with no value in any row is left out. Tables that share an `order` keep the sort that the user chose.
 * @template Row @param {Row[]} rows @param {Column<NoInfer<Row>>[]} allColumns
 * @param {{ name?: string, sign?: number }} order
 */
export function table(rows, allColumns, order = {}) {
  const columns = allColumns.filter((column) => column.isKept || rows.some((row) => column.value(row) != null));
  const body = element("tbody");
  /** @param {Column<Row>} column @param {Row} row */
  const cell = (column, row) => {
    const value = column.value(row);
    return element(`td.${column.kind ?? "word"}`, value != null && column.show ? column.show(row) : value);
  };
  const headers = columns.map((column) => {
    const header = element(`th.${column.kind ?? "word"}`, column.name && element("button", column.name));
    header.addEventListener("click", () => {
      if (!column.name) return;
      Object.assign(order, { name: column.name, sign: order.name === column.name && order.sign === -1 ? 1 : -1 });
      sort();
    });
    return header;
  });
  const sort = () => {
    const { name, sign = 1 } = order;
    const by = columns.find((column) => column.name === name);
    for (const [place, header] of headers.entries()) {
      header.ariaSort = columns[place] !== by ? null : sign > 0 ? "ascending" : "descending";
    }
    const sorted = by ? rows.toSorted((a, b) => sign * compare(by.value(a), by.value(b))) : rows;
    fill(
      body,
      sorted.map((row) =>
        element(
          "tr",
          columns.map((column) => cell(column, row)),
        ),
      ),
    );
  };
  sort();
  return element("div.scroll", element("table", element("thead", element("tr", headers)), body));
}
