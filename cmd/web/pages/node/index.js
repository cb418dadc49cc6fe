import { shortId } from "../../lib/format.js";
import { nodePage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { AllocationTable } from "../../parts/allocation_table.js";
import { Copy } from "../../parts/controls.js";
import { Empty, Guard, loaded, Page } from "../../parts/layout.js";
import { AgentLog } from "../../parts/log_view.js";
import { Actions } from "./actions.js";
import { Overview } from "./overview.js";
import { Attributes, Meta } from "./properties.js";
import { NodeStatus } from "./shared.js";

/** @type {{ path: string, label: string, needs?: import("../../lib/rights.js").Needs, show: (node: any) => any }[]} */
const TABS = [
  { path: "", label: "Overview", show: (node) => h(Overview, { node }) },
  {
    path: "allocations",
    label: "Allocations",
    needs: { namespace: "read-job" },
    show: (node) => h(AllocationTable, { params: { namespace: "*", node: node.ID }, without: ["Node"] }),
  },
  { path: "meta", label: "Meta", show: (node) => h(Meta, { node }) },
  { path: "attributes", label: "Attributes", show: (node) => h(Attributes, { node }) },
  {
    path: "monitor",
    label: "Agent log",
    needs: { agent: "read" },
    show: (node) => h(AgentLog, { target: { node_id: node.ID } }),
  },
];

/** @param {{ id: string, tab: string }} props */
export default function NodePage({ id, tab }) {
  const chosen = TABS.find(({ path }) => path === tab);
  return loaded(useQuery(url`/v1/node/${id}`), (node) =>
    h(
      Page,
      {
        title: node.Name,
        crumbs: [{ label: "Nodes", href: "/ui/clients" }],
        badges: h(NodeStatus, { node }),
        summary: [h("span.mono", { title: id }, shortId(id)), h(Copy, { text: id, label: "Copy the ID" })],
        actions: h(Actions, { node }),
        tabs: TABS.map(({ path, label }) => ({
          label,
          href: nodePage(id) + (path && `/${path}`),
          current: path === tab,
        })),
      },
      chosen
        ? h(Guard, { needs: chosen.needs }, chosen.show(node))
        : h(Empty, { title: "There is no such page" }),
    ),
  );
}
