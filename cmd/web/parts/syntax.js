// Colours HCL and JSON. It looks at one line at a time, which is right for nearly all of them.
import { h } from "../lib/view.js";

const LONGEST_COLOURED = 2000;

/** The name of each group is the class of what it matches. */
const TOKENS = new RegExp(
  [
    /(?<comment>(?:#|\/\/).*)/,
    /(?<plain>"(?:[^"\\]|\\.)*"(?=:))/,
    /(?<string>"(?:[^"\\]|\\.)*"?)/,
    /(?<block>^\s*[a-z_]+(?=\s+["{]))/,
    /(?<constant>\b(?:true|false|null|\d[\d.]*)\b)/,
    /[\w-]+|\s+|./,
  ]
    .map((part) => part.source)
    .join("|"),
  "gs",
);

/**
 * @param {string} line
 * @returns {import("../lib/view.js").View}
 */
export function coloured(line) {
  if (line.length > LONGEST_COLOURED) return line;
  return Array.from(line.matchAll(TOKENS), ({ 0: text, groups = {} }) => {
    const kind = Object.keys(groups).find((name) => groups[name]);
    return kind ? h("span", { class: `syntax-${kind}` }, text) : text;
  });
}
