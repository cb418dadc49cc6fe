import { allocPage } from "../lib/links.js";
import { useParam } from "../lib/router.js";
import { h } from "../lib/view.js";
import { allocColumns } from "./alloc_columns.js";
import { Choice, Search } from "./controls.js";
import { Empty } from "./layout.js";
import { PagedTable } from "./table.js";

const SEARCH_MS = 5000;
const STATUSES = ["pending", "running", "complete", "failed", "lost", "unknown"];

/**
 * A card of allocations that can be searched, the newest first.
 * @param {{ params: import("../lib/api.js").Params, without?: string[] }} props `params` are those of
 *   /v1/browse/allocations, and `without` the titles of needless columns
 */
export function AllocationTable({ params, without = [] }) {
  const [search] = useParam("search");
  const [status] = useParam("status");
  const empty =
    search || status
      ? h(Empty, { title: "No allocation matches" }, "Try another search or status.")
      : h(
          Empty,
          { title: "No allocations", icon: "allocation" },
          "They appear when a job is placed on a node.",
        );
  return h(
    "section.card",
    h(
      "header.filters",
      h(Search, { label: "Search by name, ID or node" }),
      h(Choice, { label: "Status", param: "status", options: STATUSES }),
    ),
    h(PagedTable, {
      path: "/v1/browse/allocations",
      params: { ...params, search, status },
      // This may read every allocation, so it is not done again at each change.
      every: (search || status) && !params.job && !params.node ? SEARCH_MS : undefined,
      columns: allocColumns(...without),
      href: (alloc) => allocPage(alloc.ID),
      empty,
    }),
  );
}
