import { megabytes, megahertz, number, plural } from "../../lib/format.js";
import { nodePage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { h } from "../../lib/view.js";
import { Page } from "../../parts/layout.js";
import { PagedTable } from "../../parts/table.js";
import { Id, Meter } from "../../parts/values.js";
import { NodeStatus, useNodeFilters } from "./shared.js";

/** @type {import("../../parts/table.js").Column[]} */
const COLUMNS = [
  { title: "Name", cell: (node) => h("a", { href: nodePage(node.ID) }, node.Name) },
  { title: "ID", class: "wide", cell: (node) => h(Id, { id: node.ID }) },
  { title: "Status", cell: (node) => h(NodeStatus, { node }) },
  { title: "Address", class: "wide", cell: (node) => h("span.mono", node.Address) },
  { title: "Datacenter", class: "wide", cell: (node) => node.Datacenter },
  { title: "Pool", class: "wide", cell: (node) => node.NodePool },
  { title: "Version", class: "wide", cell: (node) => node.Version },
  {
    title: "CPU",
    class: "wide",
    cell: (node) => h(Meter, { used: node.Used.CPU, total: node.Capacity.CPU, format: megahertz }),
  },
  {
    title: "Memory",
    class: "wide",
    cell: (node) => h(Meter, { used: node.Used.MemoryMB, total: node.Capacity.MemoryMB, format: megabytes }),
  },
  { title: "Allocations", class: "number", cell: (node) => number(node.Allocations) },
];

/** @param {{ totals: any, pool?: string }} props */
export function NodeTable({ totals, pool }) {
  const { params, controls, empty } = useNodeFilters(pool ? {} : totals);
  return h(
    "section.card",
    h("header.filters", controls),
    h(PagedTable, {
      path: "/v1/browse/nodes",
      params: pool ? { ...params, pool } : params,
      columns: COLUMNS,
      href: (node) => nodePage(node.ID),
      empty,
    }),
  );
}

/** @param {string} current */
export const nodeTabs = (current) =>
  [
    { label: "Nodes", href: "/ui/clients" },
    { label: "Node pools", href: "/ui/clients/pools" },
  ].map((tab) => ({ ...tab, current: tab.label === current }));

export default function Nodes() {
  const totals = useQuery("/v1/totals/nodes").data;
  const counts = { ...totals?.ByStatus, draining: totals?.Draining, ineligible: totals?.Ineligible };
  const parts = Object.entries(counts).flatMap(([status, count]) =>
    count ? `${number(count)} ${status}` : [],
  );
  const badges = totals?.Total > 0 && h("span.muted", `${plural(totals.Total, "node")}: ${parts.join(", ")}`);
  return h(Page, { title: "Nodes", badges, tabs: nodeTabs("Nodes") }, h(NodeTable, { totals }));
}
