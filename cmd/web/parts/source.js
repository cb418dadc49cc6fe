import { load } from "../lib/assets.js";
import { h } from "../lib/view.js";

await load("styles/details.css");

/**
 * Text with the number of each line.
 * @param {{ text: string, marked?: number, paint?: (line: string) => import("../lib/view.js").View }} props
 *   `marked` is a line to point out
 */
export const Source = ({ text, marked, paint = String }) =>
  h(
    "pre.code.numbered",
    { tabindex: 0 },
    text
      .replace(/\n$/, "")
      .split("\n")
      .map((line, at) => h("span", { class: at + 1 === marked && "bad" }, paint(line))),
  );
