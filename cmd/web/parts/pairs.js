// Maps of text to text, secrets, and short lists of names.
import { load } from "../lib/assets.js";
import { h, useState } from "../lib/view.js";
import { Copy } from "./controls.js";
import { Table } from "./table.js";
import { Tag } from "./values.js";

await load("styles/details.css");

/** @typedef {import("../lib/view.js").View} View */

/**
 * @param {Record<string, any> | null | undefined} map
 * @returns {[string, any][]} in the order of the keys
 */
export const sortedEntries = (map) => Object.entries(map ?? {}).sort(([a], [b]) => (a < b ? -1 : 1));

/**
 * @param {object} props
 * @param {Record<string, any> | null} [props.map]
 * @param {string} [props.search] shows only the pairs that have this text
 * @param {(value: any, name: string) => View} [props.show] a value, in place of its text
 * @param {(name: string, value: any) => View} [props.actions]
 * @param {View} [props.empty]
 */
export function Pairs({ map, search = "", show, actions, empty }) {
  const rows = sortedEntries(map)
    .map(([ID, value]) => ({ ID, value }))
    .filter((row) => `${row.ID} ${row.value}`.toLowerCase().includes(search.toLowerCase()));
  /** @param {any} value */
  const plain = (value) => h("span.mono.lines", typeof value === "string" ? value : JSON.stringify(value));
  const columns = [
    { title: "Name", class: "wrap pair-name", cell: (row) => h("span.mono", row.ID) },
    { title: "Value", class: "wrap pair-value", cell: (row) => (show ?? plain)(row.value, row.ID) },
    actions && { title: "", class: "number", cell: (row) => h("div.row.end", actions(row.ID, row.value)) },
  ];
  return h("div.pairs.flush", h(Table, { rows, columns, empty, perPage: 200 }));
}

/**
 * A text that is not on the page until it is asked for.
 * @param {{ text: string, name: string }} props
 */
export function Secret({ text, name }) {
  const [isShown, setShown] = useState(false);
  const verb = isShown ? "Hide" : "Show";
  return h(
    "div.secret",
    h("span.mono.lines", { class: !isShown && "muted" }, isShown ? text : "••••••••••••"),
    h("button.small", { "aria-label": `${verb} ${name}`, onclick: () => setShown(!isShown) }, verb),
    h(Copy, { text, label: `Copy ${name}` }),
  );
}

/** @param {{ names?: string[] | null, page?: (name: string) => string, none?: string }} props */
export const Names = ({ names, page, none = "–" }) =>
  names?.length
    ? h(
        "div.row",
        names.map((name) =>
          page ? h("a", { href: page(name) }, h(Tag, { tone: "busy" }, name)) : h(Tag, name),
        ),
      )
    : h("span.muted", none);
