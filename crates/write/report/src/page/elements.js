// Units, and the elements that sections are made of. Text only ever becomes a text node.

const { report, timeline } = JSON.parse(document.getElementById("data").textContent);

const PARTS = [
  { name: "Computing", key: "computing_ns", colour: "--computing" },
  { name: "Exposed communication", key: "exposed_ns", colour: "--exposed" },
  { name: "Idle", key: "idle_ns", colour: "--idle" },
];
const PALETTE = ["#3b6fe0", "#14a38b", "#8b5cf6", "#e0609c", "#3aaed8", "#7fa832", "#a9714b", "#5560a8"];

function scaled(value, units, digits) {
  const [size, unit] = units.find(([size]) => Math.abs(value) >= size * 0.9995) ?? units.at(-1);
  const number = value / size;
  const decimals = size === 1 ? 0 : [99.95, 9.995].filter((limit) => Math.abs(number) < limit).length;
  return `${digits ? Number(number.toPrecision(digits)) : number.toFixed(decimals)} ${unit}`;
}

// With `digits` they are for an axis, and have no trailing zeros.
const duration = (nanos, digits) => scaled(nanos, [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]], digits);
const bytes = (count, digits) => scaled(count, [[2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]], digits);
const percent = (share) => `${(100 * (share || 0)).toFixed(1)}%`;
const count = (number) => number.toLocaleString("en-US");
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const cssColour = (colour) => (colour.startsWith("--") ? `var(${colour})` : colour);

// `selector` is a tag with classes, as in `p.soft`.
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

function styled(made, style) {
  Object.assign(made.style, style);
  return made;
}

function section(id, title, note, body, ...controls) {
  const head = element("div.head", element("h2", title), element("span.soft", note), controls);
  return Object.assign(element("section", head, body), { id });
}

const swatch = (colour) => styled(element("span.swatch"), { background: cssColour(colour) });
const legend = (items) => element("div.legend", items.map(({ name, colour }) => element("span", swatch(colour), name)));

// One bar of parts, each with a `colour` and a `share`.
function stack(parts) {
  const piece = ({ colour, share }) => styled(element("div"), { background: cssColour(colour), width: percent(share) });
  return element("div.stack", parts.map(piece));
}

const timeStack = (time) => stack(PARTS.map((part) => ({ ...part, share: time[part.key] / time.duration_ns })));

// Calls `choose` with the place of the first name now, and with that of any other when it is pressed.
function tabs(names, choose) {
  const buttons = names.map((name) => element("button", name));
  const press = (place) => {
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === place));
    choose(place);
  };
  buttons.forEach((button, place) => button.addEventListener("click", () => press(place)));
  press(0);
  return element("div.tabs", buttons);
}

// A column has a `name`, a `value` to sort by, and may have a `kind` and a way to `show` the value.
// One with no value in any row is left out.
function table(allColumns, rows) {
  const columns = allColumns.filter((column) => rows.some((row) => column.value(row) != null));
  const [body, sorted] = [element("tbody"), [...rows]];
  const tag = (name, column) => (column.kind ? `${name}.${column.kind}` : name);
  const cell = (column, row) => {
    const value = column.value(row);
    return element(tag("td", column), value != null && column.show ? column.show(value, row) : value);
  };
  const fill = () => body.replaceChildren(...sorted.map((row) => element("tr", columns.map((one) => cell(one, row)))));
  const headers = columns.map((column) => {
    const header = element(tag("th", column), column.name && element("button", column.name));
    header.addEventListener("click", () => {
      const sign = header.getAttribute("aria-sort") === "descending" ? 1 : -1;
      headers.forEach((other) => other.removeAttribute("aria-sort"));
      header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      const key = (row) => column.value(row) ?? (column.kind === "number" ? -1 : "");
      const order = (a, b) => (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : a - b);
      sorted.sort((a, b) => sign * order(key(a), key(b)));
      fill();
    });
    return header;
  });
  fill();
  return element("div.scroll", element("table", element("thead", element("tr", headers)), body));
}

const textColumn = (name, key, kind) => ({ name, kind, value: (row) => row[key] });
const timeColumn = (name, key) => ({ name, kind: "number", value: (row) => row[key], show: (time) => duration(time) });

// A canvas that is drawn again when its width or the theme changes. `describe` gives the tip at a point.
function chart(name, height, draw, describe) {
  const canvas = styled(element("canvas"), { height: `${height}px` });
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", name);
  canvas.redraw = () => {
    const [width, ratio] = [canvas.clientWidth, devicePixelRatio];
    [canvas.width, canvas.height] = [width * ratio, height * ratio];
    const pen = canvas.getContext("2d");
    pen.scale(ratio, ratio);
    pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
    pen.textBaseline = "middle";
    if (width > 0) draw(pen, width, height);
  };
  new ResizeObserver(canvas.redraw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", canvas.redraw);
  canvas.addEventListener("pointermove", (event) => showTip(event, describe(event.offsetX, event.offsetY, canvas.clientWidth)));
  canvas.addEventListener("pointerleave", (event) => showTip(event, null));
  return canvas;
}

function showTip(event, lines) {
  const tip = document.getElementById("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.textContent = lines.filter(Boolean).join("\n");
  styled(tip, { left: 0 });
  const place = (at, size, room) => `${at + 14 + size > room ? Math.max(0, at - 14 - size) : at + 14}px`;
  styled(tip, { left: place(event.clientX, tip.offsetWidth, innerWidth - 20), top: place(event.clientY, tip.offsetHeight, innerHeight) });
}

function label(pen, text, x, y, align = "left", colour = themed("--soft")) {
  [pen.fillStyle, pen.textAlign] = [colour, align];
  pen.fillText(text, x, y);
}

function box(pen, colour, x, y, width, height) {
  pen.fillStyle = colour;
  pen.fillRect(x, y, width, height);
}

// About `most` round multiples of `unit` from `from` to `to`.
function ticks(from, to, most, unit = 1) {
  const least = Math.max((to - from) / Math.max(most, 1), 1) / unit;
  const step = unit * [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(least))).find((step) => step >= least);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(0, Math.floor(to / step) - first + 1) }, (_, index) => (first + index) * step);
}

// Lines across a chart, each with its value to the left.
function valueAxis(pen, values, y, left, right, show) {
  for (const value of values) {
    box(pen, themed("--line"), left, Math.round(y(value)), right - left, 1);
    label(pen, value ? show(value, 6) : "0", left - 8, y(value), "right");
  }
}
