// What a job's `ui` block says about it.
import { h } from "../../lib/view.js";

const MARKDOWN = /(\*\*[^*]+\*\*|`[^`]+`|\[[^[\]]+\]\([^()\s]+\))/;

/** @type {(href: string, label: string) => import("../../lib/view.js").View} */
const outward = (href, label) => h("a", { href, target: "_blank", rel: "noreferrer" }, label);

/**
 * Of Markdown it knows bold, code and links. All else stays text.
 * @param {string} text
 */
const formatted = (text) =>
  text.split(MARKDOWN).map((part, position) => {
    if (position % 2 === 0) return part;
    if (part.startsWith("*")) return h("strong", part.slice(2, -2));
    if (part.startsWith("`")) return h("code", part.slice(1, -1));
    const middle = part.indexOf("](");
    return outward(part.slice(middle + 2, -1), part.slice(1, middle));
  });

/** @param {{ ui: any }} props */
export const Description = ({ ui }) =>
  h(
    "div.row",
    h("span.lines", formatted(ui.Description ?? "")),
    ui.Links?.map((link) => outward(link.Url, `${link.Label} ↗`)),
  );
