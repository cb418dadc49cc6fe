import { containing } from "../../lib/api.js";
import { useParam, withQuery } from "../../lib/router.js";
import { useNamespace } from "../../lib/session.js";
import { h } from "../../lib/view.js";
import { Action, Search } from "../../parts/controls.js";
import { Empty, Page } from "../../parts/layout.js";
import { PagedTable } from "../../parts/table.js";
import { Tag, Time } from "../../parts/values.js";
import { crumbsOf, LIST, variablePage } from "./shared.js";

/** @type {import("../../parts/table.js").Column[]} */
const COLUMNS = [
  {
    title: "Path",
    class: "wrap",
    cell: (each) => [
      h("a.mono", { href: variablePage(each) }, each.Path),
      " ",
      each.Lock && h(Tag, { tone: "warn" }, "locked"),
    ],
  },
  { title: "Namespace", cell: (each) => each.Namespace },
  { title: "Changed", class: "wide", cell: (each) => h(Time, { at: each.ModifyTime }) },
];

/** @param {{ folder?: string }} props */
export default function Variables({ folder = "" }) {
  const namespace = useNamespace();
  const [search] = useParam("search");
  const prefix = folder && `${folder}/`;
  const actions = h(Action, {
    label: "New variable",
    class: "primary",
    needs: { variables: "write", in: namespace },
    href: withQuery(`${LIST}/new`, { path: prefix }),
  });
  const hint = ["A job's tasks can read those at ", h("code", "nomad/jobs/JOB"), " with no policy."];
  const empty = search
    ? h(Empty, { title: "No path matches" })
    : h(Empty, { title: "No variables", icon: "key" }, hint);
  return h(
    Page,
    {
      title: folder.split("/").at(-1) || "Variables",
      crumbs: folder ? crumbsOf(folder) : undefined,
      actions,
    },
    h(
      "section.card",
      h("header.filters", h(Search, { label: "Search by path" })),
      h(PagedTable, {
        path: "/v1/vars",
        params: { namespace, prefix, filter: containing(["Path"], search) },
        columns: COLUMNS,
        href: variablePage,
        empty,
      }),
    ),
  );
}
