import { allocPage, nodePage } from "../../lib/links.js";
import { url } from "../../lib/router.js";
import { session } from "../../lib/session.js";
import { h } from "../../lib/view.js";
import { Card, Empty } from "../../parts/layout.js";
import { PagedTable, Table } from "../../parts/table.js";
import { Id, Status, Tag } from "../../parts/values.js";

/** @param {any} service */
const tagsOf = (service) =>
  h(
    "div.row",
    service.Tags?.map((tag) => h(Tag, tag)),
  );

/** @param {any} service */
function provider({ Provider, Name }) {
  const consul = Provider === "consul" && session.value.settings.Consul?.BaseUIURL;
  return consul
    ? h("a", { href: consul, title: Name, target: "_blank", rel: "noreferrer" }, "consul ↗")
    : Provider;
}

const DECLARED = [
  { title: "Service", cell: (service) => h("strong", service.Name) },
  { title: "Of", class: "wide", cell: (service) => service.owner },
  { title: "Provider", cell: provider },
  { title: "Port", cell: (service) => service.PortLabel },
  {
    title: "Checks",
    class: "wide",
    cell: ({ Checks }) => Checks?.map((check) => check.Type).join(", ") ?? "none",
  },
  { title: "Tags", class: "wide", cell: tagsOf },
];

const INSTANCES = [
  { title: "Service", cell: (instance) => instance.ServiceName },
  {
    title: "Address",
    class: "mono",
    cell: ({ Address, Port }) => (Address.includes(":") ? `[${Address}]:${Port}` : `${Address}:${Port}`),
  },
  { title: "Health", cell: (instance) => h(Status, { value: instance.Health }) },
  { title: "Allocation", cell: (instance) => h(Id, { id: instance.AllocID, page: allocPage }) },
  { title: "Node", class: "wide", cell: (instance) => h(Id, { id: instance.NodeID, page: nodePage }) },
  { title: "Datacenter", class: "wide", cell: (instance) => instance.Datacenter },
  { title: "Tags", class: "wide", cell: tagsOf },
];

/** @param {{ job: any }} props */
export default function Services({ job }) {
  const owners = job.TaskGroups.flatMap((group) => [group, ...group.Tasks]);
  const declared = owners.flatMap((owner) =>
    (owner.Services ?? []).map((each) => ({ ...each, owner: owner.Name })),
  );
  const isOwn = declared.some((service) => service.Provider === "nomad");
  const instances = { path: url`/v1/job/${job.ID}/service-health`, params: { namespace: job.Namespace } };
  const none = h(
    Empty,
    { title: "No services", icon: "topology" },
    "A service block in a group or a task declares one.",
  );
  const empty = h(Empty, { title: "None is registered", icon: "topology" });
  return [
    h(Card, h(Table, { columns: DECLARED, rows: declared, empty: none })),
    isOwn && h(Card, { title: "Instances" }, h(PagedTable, { ...instances, columns: INSTANCES, empty })),
  ];
}
