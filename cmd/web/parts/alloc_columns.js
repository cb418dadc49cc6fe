import { allocPage, jobPage, nodePage } from "../lib/links.js";
import { h } from "../lib/view.js";
import { Id, Status, Tag, Time } from "./values.js";

/** @param {any} alloc */
function health({ DeploymentStatus: status, DesiredStatus: desired, ClientStatus: actual }) {
  const isAlive = actual === "running" || actual === "pending";
  return [
    isAlive && desired !== "run" && h(Tag, { tone: "warn" }, "stopping"),
    status?.Canary && h(Tag, { tone: "busy" }, "canary"),
    status?.Healthy === false && h(Tag, { tone: "bad" }, "unhealthy"),
  ];
}

/** @type {import("./table.js").Column[]} */
const COLUMNS = [
  { title: "ID", cell: (alloc) => h(Id, { id: alloc.ID, page: allocPage }) },
  { title: "Job", cell: (alloc) => h("a", { href: jobPage(alloc.JobID, alloc.Namespace) }, alloc.JobID) },
  { title: "Group", cell: (alloc) => [alloc.TaskGroup, h("span.muted", /\[\d+\]$/.exec(alloc.Name)?.[0])] },
  { title: "Status", cell: (alloc) => h("div.row", h(Status, { value: alloc.ClientStatus }), health(alloc)) },
  { title: "Version", class: "wide", cell: (alloc) => `v${alloc.JobVersion}` },
  { title: "Node", class: "wide", cell: (alloc) => h("a", { href: nodePage(alloc.NodeID) }, alloc.NodeName) },
  { title: "Created", class: "wide", cell: (alloc) => h(Time, { at: alloc.CreateTime }) },
  { title: "Changed", class: "wide", cell: (alloc) => h(Time, { at: alloc.ModifyTime }) },
];

/**
 * The columns of a table of allocations.
 * @param {...string} without the titles of those that the page makes needless
 */
export const allocColumns = (...without) => COLUMNS.filter((column) => !without.includes(column.title));
