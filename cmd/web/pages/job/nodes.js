// A system job, node by node.
import { allocPage, nodePage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { useParam } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Search } from "../../parts/controls.js";
import { Card, Empty, Guard } from "../../parts/layout.js";
import { PagedTable } from "../../parts/table.js";
import { Id, Status } from "../../parts/values.js";

/** @param {any} alloc */
const shown = (alloc) => [h(Status, { value: alloc.ClientStatus }), h(Id, { id: alloc.ID, page: allocPage })];

/** @param {any} node */
function conditionOf(node) {
  if (node.Status !== "ready") return node.Status;
  return node.Drain ? "draining" : node.SchedulingEligibility === "eligible" ? "ready" : "ineligible";
}

/**
 * A node lists only the allocations that hold its resources, so one that has ended is looked up.
 * @param {{ job: any, node: any }} props
 */
function OnNode({ job, node }) {
  const live = (node.Allocs ?? []).filter(
    (alloc) => alloc.JobID === job.ID && alloc.Namespace === job.Namespace,
  );
  const params = { namespace: job.Namespace, job: job.ID, node: node.ID, per_page: 1 };
  const last = useQuery(live.length === 0 && "/v1/browse/allocations", params, { every: 10000 }).data;
  const allocs = live.length > 0 ? live : last;
  return h("div.row", allocs?.length === 0 ? h(Status, { value: "not placed" }) : allocs?.map(shown));
}

/** @param {{ job: any }} props */
export default function Nodes({ job }) {
  const [search] = useParam("search");
  const datacenter = job.Datacenters.join(",");
  const columns = [
    { title: "Node", cell: (node) => h("a", { href: nodePage(node.ID) }, node.Name) },
    { title: "This job", cell: (node) => h(OnNode, { job, node }) },
    { title: "Node's status", class: "wide", cell: (node) => h(Status, { value: conditionOf(node) }) },
    { title: "Datacenter", class: "wide", cell: (node) => node.Datacenter },
    { title: "Address", class: "wide mono", cell: (node) => node.Address },
  ];
  const table = h(PagedTable, {
    path: "/v1/browse/nodes",
    params: {
      namespace: job.Namespace,
      allocs: true,
      search,
      datacenter,
      pool: job.NodePool === "all" ? "" : job.NodePool,
    },
    columns,
    empty: h(Empty, { title: "No node matches", icon: "node" }),
  });
  return h(
    Card,
    h(
      "header",
      h(Search, { label: "Search nodes" }),
      h("span.muted", `In the pool ${job.NodePool} and the datacenters ${job.Datacenters.join(", ")}`),
    ),
    h(Guard, { needs: { node: "read" } }, table),
  );
}
