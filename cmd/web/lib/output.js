// What tasks and agents write: streams of frames, lines with their colours, and files to save.
import { request } from "./api.js";

/** @typedef {{ text: string, class: string }} Run some text of one colour */
/** @typedef {{ number: number, raw: string, text: string }} Line `text` is `raw` without its escapes */

/** One flat JSON object. Frames follow each other with nothing between them. */
const FRAME = /\s*\{[^"}]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^"}]*)*\}/gy;
const ESC = "\u001b";
const ESCAPE = new RegExp(
  `${ESC}(?:\\[([0-9;:?]*)([@-~])|\\][^\u0007${ESC}]*(?:\u0007|${ESC}\\\\)|[()]?[0-~])`,
  "g",
);
const COLOURS = ["grey", "red", "green", "yellow", "blue", "magenta", "cyan", ""];

const MOST_LINES = 20000;
const LONGEST_LINE = 8192;

/** @param {string} text */
export const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

/** @param {string} text */
export const toBase64 = (text) =>
  btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));

/**
 * @param {string} path
 * @param {import("./api.js").Params} params
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<{ Data?: string, Offset?: number, FileEvent?: string }>}
 */
export async function* frames(path, params, signal) {
  const { body } = await request("GET", path, { params, signal });
  const reader = /** @type {ReadableStream} */ (body)
    .pipeThrough(new TextDecoderStream())
    .getReader();
  let pending = "";
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    pending += piece.value;
    for (const frame of pending.match(FRAME) ?? []) {
      pending = pending.slice(frame.length);
      yield JSON.parse(frame);
    }
  }
}

/** The last lines of a stream. */
export class Lines {
  /** @type {Line[]} */
  #whole = [];
  #decoder = new TextDecoder();
  #unfinished = "";
  #count = 0;
  /** Whether there was more before the first. */
  isCut = false;

  /** @param {string} raw */
  #line(raw) {
    return { number: this.#count + 1, raw, text: raw.replace(ESCAPE, "") };
  }

  /** @param {Uint8Array} bytes */
  add(bytes) {
    const pieces = (this.#unfinished + this.#decoder.decode(bytes, { stream: true })).split(/\r?\n/);
    const parts = pieces.flatMap((piece) => piece.match(new RegExp(`.{1,${LONGEST_LINE}}`, "gsu")) ?? [""]);
    this.#unfinished = parts.pop() ?? "";
    for (const raw of parts) {
      this.#whole.push(this.#line(raw));
      this.#count++;
    }
    if (this.#whole.length > MOST_LINES) {
      this.#whole.splice(0, this.#whole.length - MOST_LINES);
      this.isCut = true;
    }
  }

  /** @returns {Line[]} */
  all() {
    return this.#unfinished ? [...this.#whole, this.#line(this.#unfinished)] : [...this.#whole];
  }
}

/**
 * Follows the escapes for bold and the sixteen colours, and drops all others.
 * @param {string} raw
 * @returns {Run[]}
 */
export function coloured(raw) {
  const runs = [];
  let [start, colour, weight] = [0, "", ""];
  for (const found of raw.matchAll(ESCAPE)) {
    runs.push({ text: raw.slice(start, found.index), class: `${colour} ${weight}`.trim() });
    start = found.index + found[0].length;
    for (const code of found[2] === "m" ? found[1].split(";").map(Number) : []) {
      if (code === 38 || code === 48) break; // the numbers that follow are its arguments
      if (code === 0 || code === 39) colour = "";
      if (code === 0 || code === 1 || code === 22) weight = code === 1 ? "bold" : "";
      if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97)) colour = COLOURS[code % 10];
    }
  }
  runs.push({ text: raw.slice(start), class: `${colour} ${weight}`.trim() });
  return runs.filter((run) => run.text);
}

/**
 * The browser is given bytes of no type, so it saves them whatever they hold.
 * @param {string} path
 * @param {import("./api.js").Params} params
 * @param {string} name
 */
export async function download(path, params, name) {
  const content = await (await request("GET", path, { params })).blob();
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
