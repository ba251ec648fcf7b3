// Drawing on a canvas, in the colours of the theme.

const DARK = matchMedia("(prefers-color-scheme: dark)");
/** Hues that keep clear of orange, which is communication, and of red, which is trouble. */
const HUES = [222, 168, 262, 216, 196, 88, 284, 140, 242, 182, 304, 112, 208];

/** For the few parts of one chart, which must differ from each other. */
export const PALETTE = ["#3b6fe0", "#14a38b", "#8b5cf6", "#e0609c", "#3aaed8", "#7fa832", "#a9714b", "#5560a8"];

/** @type {Map<string, string>} */
const theme = new Map();
DARK.addEventListener("change", () => theme.clear());

/** @param {() => void} redraw */
export const onThemeChange = (redraw) => DARK.addEventListener("change", redraw);

/** The value of one of the style sheet's colours, such as `--ink`. @param {string} name */
export function themed(name) {
  const known = theme.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(name);
  theme.set(name, known);
  return known;
}

/** A name has the same colour everywhere. Work on the host is paler than work on a device. @param {string} name */
export function colourOf(name, isPale = false) {
  let hash = 2166136261;
  for (let place = 0; place < name.length; place++) hash = Math.imul(hash ^ name.charCodeAt(place), 16777619);
  const [hue, variant] = [HUES[(hash >>> 8) % HUES.length], (hash >>> 24) % 3];
  const isGreen = hue < 200;
  return isPale ? `hsl(${hue} 48% ${70 + 4 * variant}%)` : `hsl(${hue} 62% ${(isGreen ? 29 : 44) + 4 * variant}%)`;
}

/** Clears a canvas, gives it the screen's resolution, and returns its pen. @param {HTMLCanvasElement} canvas */
export function penOf(canvas) {
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  const pen = /** @type {Pen} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  pen.textBaseline = "middle";
  return pen;
}

/** @param {Pen} pen @param {string} text @param {number} x @param {number} y @param {CanvasTextAlign} align */
export function label(pen, text, x, y, align = "left", colour = themed("--soft")) {
  [pen.fillStyle, pen.textAlign] = [colour, align];
  pen.fillText(text, x, y);
}

/** A text cut to a width, or nothing if too little of it would be left. @param {Pen} pen @param {string} text @param {number} width */
export function fitted(pen, text, width) {
  const full = pen.measureText(text).width;
  if (full <= width) return text;
  const letters = Math.floor((text.length * (width - 10)) / full);
  return letters < 3 ? "" : `${text.slice(0, letters)}…`;
}

/** @param {Pen} pen @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
export function box(pen, colour, x, y, width, height, opacity = 1) {
  [pen.fillStyle, pen.globalAlpha] = [colour, opacity];
  pen.fillRect(x, y, width, height);
  pen.globalAlpha = 1;
}

/** Slanted lines over a box. @param {Pen} pen @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
export function hatch(pen, colour, x, y, width, height) {
  pen.save();
  pen.beginPath();
  pen.rect(x, y, width, height);
  pen.clip();
  pen.beginPath();
  for (let at = x - height; at < x + width; at += 7) {
    pen.moveTo(at, y + height);
    pen.lineTo(at + height, y);
  }
  [pen.strokeStyle, pen.lineWidth] = [colour, 1];
  pen.stroke();
  pen.restore();
}

/**
 * Lines across a chart, each with its value to the left.
 * @param {Pen} pen @param {number[]} values @param {(value: number) => number} y
 * @param {number} left @param {number} right @param {(value: number) => string} show
 */
export function valueAxis(pen, values, y, left, right, show) {
  for (const value of values) {
    box(pen, themed("--line"), left, Math.round(y(value)), right - left, 1);
    label(pen, show(value), left - 8, y(value), "right");
  }
}
