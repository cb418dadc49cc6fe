import { number } from "../lib/format.js";
import { useQuery } from "../lib/live.js";
import { navigate, withQuery } from "../lib/router.js";
import { h, useState } from "../lib/view.js";
import { Empty, loaded } from "./layout.js";

/** @typedef {import("../lib/view.js").View} View */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: any) => View} cell
 * @property {string} [class] "number" aligns it right, "wrap" lets it break, and "wide" hides it on a phone
 */

/**
 * @typedef {object} TableProps
 * @property {(Column | false)[]} columns
 * @property {(row: any) => string} [href] where a click on the row leads; one of its cells must link there too
 * @property {View} [empty] shown when there are no rows
 * @property {number} [perPage]
 */

const PER_PAGE = 25;

/** @param {TableProps & { rows: any[] }} props */
function Rows({ columns, rows, href, empty }) {
  if (rows.length === 0) return empty ?? h(Empty, { title: "Nothing here" });
  const shown = columns.flatMap((column) => column || []);
  /** @type {(row: any) => ((event: any) => void) | undefined} */
  const opener = (row) =>
    href &&
    ((event) => {
      if (!event.target.closest("a, button, input, summary") && !String(getSelection())) navigate(href(row));
    });
  return h(
    "div.table",
    h(
      "table",
      h(
        "thead",
        h("tr", ...shown.map((column) => h("th", { class: column.class, scope: "col" }, column.title))),
      ),
      h(
        "tbody",
        rows.map((row) =>
          h(
            "tr",
            { key: href?.(row) ?? row.ID, class: href && "opens", onclick: opener(row) },
            shown.map((column) => h("td", { class: column.class }, column.cell(row))),
          ),
        ),
      ),
    ),
  );
}

/** @param {{ text: string, back?: false | (() => void), forward?: false | (() => void) }} props */
const Pager = ({ text, back, forward }) =>
  (back || forward) &&
  h(
    "nav.pager",
    { "aria-label": "Pages" },
    h("span.muted", text),
    h("button.small", { disabled: !back, onclick: back }, "Previous"),
    h("button.small", { disabled: !forward, onclick: forward }, "Next"),
  );

/**
 * Rows that are all at hand, a page at a time.
 * @param {TableProps & { rows: any[] | null }} props
 */
export function Table({ rows, perPage = PER_PAGE, ...rest }) {
  const [wanted, setPage] = useState(0);
  const total = rows?.length ?? 0;
  const page = Math.max(0, Math.min(wanted, Math.ceil(total / perPage) - 1));
  const [start, end] = [page * perPage, Math.min(total, (page + 1) * perPage)];
  return [
    h(Rows, { ...rest, rows: rows?.slice(start, end) ?? [] }),
    h(Pager, {
      text: `${number(start + 1)}–${number(end)} of ${number(total)}`,
      back: page > 0 && (() => setPage(page - 1)),
      forward: end < total && (() => setPage(page + 1)),
    }),
  ];
}

/**
 * A live list, of which the server sends one page at a time.
 * @param {{ path: string, params?: import("../lib/api.js").Params, perPage: number, every?: number,
 *   show: (rows: any[]) => View }} props `every` is as for `useQuery`
 */
export function Paged({ path, params, perPage, every, show }) {
  const list = withQuery(path, params);
  const [trail, setTrail] = useState({});
  const tokens = trail.list === list ? trail.tokens : [];
  const query = useQuery(
    path,
    { ...params, per_page: perPage, next_token: tokens.at(-1) },
    { keep: true, every },
  );
  const hasMore = query.nextToken && query.nextToken !== tokens.at(-1);
  return [
    loaded(query, (rows) => show(rows ?? [])),
    h(Pager, {
      text: `Page ${tokens.length + 1}`,
      back: tokens.length > 0 && (() => setTrail({ list, tokens: tokens.slice(0, -1) })),
      forward: hasMore && (() => setTrail({ list, tokens: [...tokens, query.nextToken] })),
    }),
  ];
}

/** @param {TableProps & { path: string, params?: import("../lib/api.js").Params, every?: number }} props */
export const PagedTable = ({ path, params, perPage = PER_PAGE, every, ...rest }) =>
  h(Paged, { path, params, perPage, every, show: (rows) => h(Rows, { ...rest, rows }) });
