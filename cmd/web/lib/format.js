// Numbers, sizes and times, as people read them.

/** @param {number} value */
export const number = (value) => (value ?? 0).toLocaleString("en-US");

/** @type {(count: number, noun: string, nouns?: string) => string} */
export const plural = (count, noun, nouns = `${noun}s`) => `${number(count)} ${count === 1 ? noun : nouns}`;

/** @param {string} id */
export const shortId = (id) => id.slice(0, 8);

/** @type {(part: number, whole: number) => string} */
export const percent = (part, whole) => `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`;

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  const power = Math.max(0, Math.min(units.length - 1, Math.floor(Math.log(value || 1) / Math.log(step))));
  const shown = (value || 0) / step ** power;
  return `${Number(shown.toFixed(shown < 100 && power > 0 ? 1 : 0))} ${units[power]}`;
}

/** @param {number} count */
export const bytes = (count) => scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
/** @param {number} count */
export const megabytes = (count) => bytes(count * 2 ** 20);
/** @param {number} count */
export const megahertz = (count) => scaled(count, 1000, ["MHz", "GHz", "THz"]);

/** @type {[string, number][]} */
const SPANS = [
  ["d", 86400],
  ["h", 3600],
  ["m", 60],
  ["s", 1],
];

/**
 * @param {number} nanoseconds
 * @param {number} [units] how many to show at most: "2h 5m" has two
 */
export function duration(nanoseconds, units = 2) {
  if (nanoseconds < 1e9) return nanoseconds > 0 ? `${Number((nanoseconds / 1e6).toPrecision(3))}ms` : "0s";
  let seconds = Math.floor(nanoseconds / 1e9);
  const first = SPANS.findIndex(([, size]) => seconds >= size);
  const parts = SPANS.slice(first, first + units).map(([unit, size]) => {
    const count = Math.floor(seconds / size);
    seconds %= size;
    return count ? count + unit : "";
  });
  return parts.join(" ").trim();
}

/**
 * @param {number | string | null | undefined} time nanoseconds since the epoch, or RFC 3339
 * @returns {Date | undefined} nothing for the API's forms of "never"
 */
export function toDate(time) {
  const date = new Date(typeof time === "number" ? time / 1e6 : (time ?? 0));
  return date.getTime() > 0 ? date : undefined;
}

/** @param {Date} date */
export function relative(date) {
  const past = Date.now() - date.getTime();
  const span = duration(Math.abs(past) * 1e6, 1);
  if (Math.abs(past) < 5000) return "just now";
  return past > 0 ? `${span} ago` : `in ${span}`;
}

/**
 * @param {string} text
 * @returns {string} with a capital letter first
 */
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
