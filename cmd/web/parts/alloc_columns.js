import { allocPage, jobPage, nodePage } from "../lib/links.js";
import { h } from "../lib/view.js";
import { Id, Status, Tag, Time } from "./values.js";

/**
 * Its status, and what else is worth knowing about its health.
 * @param {{ alloc: any }} props
 */
export function AllocStatus({ alloc }) {
  const { DeploymentStatus: verdict, DesiredStatus: desired, ClientStatus: actual } = alloc;
  const isAlive = actual === "running" || actual === "pending";
  const isRestarting = Object.values(alloc.TaskStates ?? {}).some(
    (task) => task.State === "pending" && task.Restarts > 0,
  );
  return h(
    "div.row",
    h(Status, { value: actual }),
    isAlive &&
      (desired !== "run" || isRestarting) &&
      h(Tag, { tone: "warn" }, desired === "run" ? "restarting" : "stopping"),
    verdict?.Canary && h(Tag, { tone: "busy" }, "canary"),
    verdict?.Healthy === false && h(Tag, { tone: "bad" }, "unhealthy"),
  );
}

/**
 * The columns of a table of allocations.
 * @param {...string} without the titles of those that the page makes needless
 * @returns {import("./table.js").Column[]}
 */
export const allocColumns = (...without) =>
  [
    { title: "ID", cell: (alloc) => h(Id, { id: alloc.ID, page: allocPage }) },
    { title: "Job", cell: (alloc) => h("a", { href: jobPage(alloc.JobID, alloc.Namespace) }, alloc.JobID) },
    {
      title: "Group",
      class: without.includes("Job") ? "" : "wide",
      cell: (alloc) => [alloc.TaskGroup, h("span.muted", /\[\d+\]$/.exec(alloc.Name)?.[0])],
    },
    { title: "Status", cell: (alloc) => h(AllocStatus, { alloc }) },
    { title: "Version", class: "wide", cell: (alloc) => `v${alloc.JobVersion}` },
    {
      title: "Node",
      class: "wide",
      cell: (alloc) => h("a", { href: nodePage(alloc.NodeID) }, alloc.NodeName),
    },
    { title: "Created", class: "wide", cell: (alloc) => h(Time, { at: alloc.CreateTime }) },
    { title: "Changed", class: "wide", cell: (alloc) => h(Time, { at: alloc.ModifyTime }) },
  ].filter((column) => !without.includes(column.title));
