// Numbers as people read them.

/** @type {[number, string][]} */
const TIMES = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
/** @type {[number, string][]} */
const SIZES = [
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "B"],
];

/** @param {number} value */
export function threeDigits(value) {
  return value.toFixed([99.95, 9.995].filter((limit) => Math.abs(value) < limit).length);
}

/** @param {number} value @param {[number, string][]} units */
function rounded(value, units) {
  const [size, unit] = units.find(([size]) => Math.abs(value) >= size * 0.9995) ?? units[units.length - 1];
  return `${size === 1 ? value.toFixed(0) : threeDigits(value / size)} ${unit}`;
}

/** @param {number} value @param {[number, string][]} units */
function exact(value, units) {
  const [size, unit] = units.find(([size]) => Math.abs(value) >= size) ?? units[units.length - 1];
  return value === 0 ? "0" : `${Number((Math.round(value) / size).toFixed(9))} ${unit}`;
}

/** @param {number} nanos */
export const duration = (nanos) => rounded(nanos, TIMES);
/** To the nanosecond, without trailing zeros. @param {number} nanos */
export const exactTime = (nanos) => exact(nanos, TIMES);
/** @param {number} size */
export const bytes = (size) => rounded(size, SIZES);
/** @param {number} size */
export const exactBytes = (size) => exact(size, SIZES);
/** @param {number} share */
export const percent = (share) => `${(100 * (share || 0)).toFixed(1)}%`;
/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US", { maximumFractionDigits: 3 });
/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
/** @param {number} value @param {number} least @param {number} most */
export const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

/**
 * About `most` round multiples of `unit` from `from` to `to`.
 * @param {number} from @param {number} to @param {number} most
 */
export function ticks(from, to, most, unit = 1) {
  const least = Math.max((to - from) / Math.max(most, 1), 1) / unit;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = unit * power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.max(0, Math.floor(to / step) - first + 1) }, (_, index) => (first + index) * step);
}

/**
 * How many items, from the first on, pass a test that no later one passes.
 * @template T @param {T[]} items @param {(item: T) => boolean} isBefore
 */
export function partitionPoint(items, isBefore) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isBefore(items[middle])) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Whether a text has every word of a query, in any case and order. @param {string} text @param {string} query */
export function hasWords(text, query) {
  const lower = text.toLowerCase();
  return query
    .toLowerCase()
    .split(/\s+/)
    .every((word) => lower.includes(word));
}
