import { containing } from "../../lib/api.js";
import { useParam } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Search } from "../../parts/controls.js";
import { Empty, Page } from "../../parts/layout.js";
import { Names } from "../../parts/pairs.js";
import { PagedTable } from "../../parts/table.js";
import { Time } from "../../parts/values.js";
import { scriptPage, scriptStatus } from "./shared.js";

/** @type {import("../../parts/table.js").Column[]} */
const COLUMNS = [
  {
    title: "Name",
    class: "wrap",
    cell: ({ Name, Summary }) => [h("a", { href: scriptPage(Name) }, Name), h("div.muted", Summary)],
  },
  { title: "Status", cell: scriptStatus },
  { title: "Hooks", class: "wide", cell: (script) => h(Names, { names: script.Hooks }) },
  {
    title: "Namespaces",
    class: "wide",
    cell: (script) => h(Names, { names: script.Namespaces, none: "all" }),
  },
  { title: "Version", class: "wide", cell: (script) => `v${script.Version}` },
  { title: "Applied", class: "wide", cell: (script) => h(Time, { at: script.SubmitTime }) },
];

export default function Scripts() {
  const [search] = useParam("search");
  const hint = [
    "A script in Lua can judge jobs, steer placement or act on events. Add one with ",
    h("code", "drover script apply"),
    ".",
  ];
  return h(
    Page,
    { title: "Scripts" },
    h(
      "section.card",
      h("header.filters", h(Search, { label: "Search by name or summary" })),
      h(PagedTable, {
        path: "/v1/scripts",
        params: { filter: containing(["Name", "Summary"], search) },
        columns: COLUMNS,
        href: (script) => scriptPage(script.Name),
        empty: search
          ? h(Empty, { title: "No script matches" })
          : h(Empty, { title: "No scripts", icon: "code" }, hint),
      }),
    ),
  );
}
