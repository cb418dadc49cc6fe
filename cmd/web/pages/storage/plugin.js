import { allocPage, nodePage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Card, Empty, Facts, loaded, Page } from "../../parts/layout.js";
import { Names, sortedEntries } from "../../parts/pairs.js";
import { Table } from "../../parts/table.js";
import { Id, Status, Time } from "../../parts/values.js";
import { healthOf, LISTS, Users } from "./shared.js";

const COLUMNS = [
  { title: "Node", cell: (info) => h(Id, { id: info.node, page: nodePage }) },
  { title: "Role", cell: (info) => info.role },
  { title: "Health", cell: (info) => h(Status, { value: info.Healthy ? "healthy" : "unhealthy" }) },
  { title: "Allocation", class: "wide", cell: (info) => h(Id, { id: info.AllocID, page: allocPage }) },
  {
    title: "Details",
    class: "wrap wide",
    cell: (info) => (info.Healthy ? info.NodeInfo?.ID : info.HealthDescription),
  },
  { title: "Changed", class: "wide", cell: (info) => h(Time, { at: info.UpdateTime }) },
];

/** @type {(role: string, byNode: Record<string, any> | null) => any[]} */
const instances = (role, byNode) => sortedEntries(byNode).map(([node, info]) => ({ ...info, node, role }));

/** @param {{ id: string }} props */
export default function Plugin({ id }) {
  return loaded(useQuery(url`/v1/plugin/csi/${id}`), (plugin) => {
    const rows = [...instances("controller", plugin.Controllers), ...instances("node", plugin.Nodes)];
    const abilities = sortedEntries(rows[0]?.ControllerInfo).flatMap(([name, has]) =>
      has ? name.replace("Supports", "") : [],
    );
    const items = {
      Provider: plugin.Provider,
      Version: plugin.Version,
      Controllers: healthOf(plugin, "Controllers"),
      Nodes: healthOf(plugin, "Nodes"),
      Supports: abilities.length > 0 && h(Names, { names: abilities }),
    };
    const empty = h(Empty, { title: "No node runs it", icon: "node" });
    return h(
      Page,
      { title: id, crumbs: [LISTS.plugins] },
      h(Card, h(Facts, { items })),
      h(
        Card,
        { title: "Instances" },
        h(Table, { rows: rows.sort((a, b) => a.Healthy - b.Healthy), columns: COLUMNS, empty }),
      ),
      h(Users, { allocs: plugin.Allocations, none: "None that you may read" }),
    );
  });
}
