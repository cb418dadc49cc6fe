// The difference between two versions of a job, as a plan or the history gives it.
import { load } from "../lib/assets.js";
import { duration } from "../lib/format.js";
import { h } from "../lib/view.js";
import { Tag } from "./values.js";

await load("styles/jobs.css");

/** @typedef {import("../lib/view.js").View} View */

const MARKS = { Added: ["+", "good"], Deleted: ["−", "bad"], Edited: ["~", "warn"] };

/** @type {(items: any[] | null) => any[]} */
const changed = (items) => (items ?? []).filter((item) => item.Type !== "None");

/**
 * @param {any} item
 * @param {number} depth
 * @param {View} content
 */
function line(item, depth, content) {
  const [mark, tone] = MARKS[item.Type] ?? [" ", "idle"];
  return h(
    "div.diff-line",
    { class: tone, style: { "--depth": depth } },
    h("span.toned", { role: "img", "aria-label": item.Type }, mark),
    h(
      "span",
      content,
      item.Annotations?.map((note) => h(Tag, { tone: note.includes("destroy") ? "warn" : "idle" }, note)),
    ),
  );
}

/** A diff has every value as text, and these are nanoseconds. */
const DURATION = /^\w*(Delay|Interval|Deadline|Time|Timeout|Stagger|Grace|Splay|TTL|After)$/;

/**
 * @param {string} name
 * @param {string} value
 */
function literal(name, value) {
  if (DURATION.test(name) && /^\d+(0{9})$/.test(value)) return duration(Number(value), 4);
  return /^(true|false|-?\d+)$/.test(value) ? value : JSON.stringify(value);
}

/** @param {any} field */
const valuesOf = ({ Type, Name, Old, New }) => [
  Type !== "Added" && h("del", literal(Name, Old)),
  Type === "Edited" && " → ",
  Type !== "Deleted" && h("ins", literal(Name, New)),
];

/**
 * @param {any} block
 * @param {number} depth
 * @returns {View}
 */
function contents(block, depth) {
  /** @type {(items: any[], kind?: string) => View} */
  const nested = (items, kind) =>
    changed(items).map((item) => [
      line(item, depth, h("strong", kind ? `${kind} ${JSON.stringify(item.Name)}` : item.Name)),
      contents(item, depth + 1),
    ]);
  return [
    changed(block.Fields).map((field) => line(field, depth, [`${field.Name}: `, valuesOf(field)])),
    nested(block.Objects),
    nested(block.TaskGroups, "group"),
    nested(block.Tasks, "task"),
  ];
}

/**
 * @param {any} diff
 * @returns {number} how many fields differ
 */
export const countChanges = (diff) =>
  [diff.Objects, diff.TaskGroups, diff.Tasks]
    .flatMap(changed)
    .reduce((sum, block) => sum + countChanges(block), changed(diff.Fields).length);

/** @param {{ diff: any }} props */
export const Diff = ({ diff }) =>
  countChanges(diff) > 0
    ? h("div.diff.mono.flush", { tabindex: 0 }, contents(diff, 0))
    : h("p.muted", "Nothing in the job differs.");
