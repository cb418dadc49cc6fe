// A job's first tab: a column of panels, each of which shows itself only where it has something to say.
import { megabytes, megahertz, number } from "../../lib/format.js";
import { jobPage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { url, useParam } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { AllocationTable } from "../../parts/allocation_table.js";
import { Choice, Search } from "../../parts/controls.js";
import { DeploymentCard } from "../../parts/deployment.js";
import { allocParts, isBatch, isParent, isPerNode, JobTable, totalOf } from "../../parts/job_table.js";
import { Card, Empty, Facts, Guard } from "../../parts/layout.js";
import { PlacementFailures } from "../../parts/placement.js";
import { Table } from "../../parts/table.js";
import { Breakdown, Tag, Time } from "../../parts/values.js";
import { Scale } from "./actions.js";
import { Waiting } from "./waiting.js";

/** @typedef {{ job: any, summary: any }} PanelProps */

const EVALUATIONS_SEARCHED = 10;

/** @param {PanelProps} props */
function Unplaced({ job, summary }) {
  const params = { namespace: job.Namespace, job: job.ID, per_page: EVALUATIONS_SEARCHED };
  const evaluations = useQuery(totalOf(summary).Queued > 0 && "/v1/browse/evaluations", params).data;
  return h(PlacementFailures, { failures: evaluations?.find((each) => each.FailedTGAllocs)?.FailedTGAllocs });
}

/** @param {PanelProps} props */
function Details({ job }) {
  const { Periodic: periodic, ParameterizedJob: parameters } = job;
  const schedule = periodic && [periodic.Spec, ...(periodic.Specs ?? [])].filter(Boolean).join(", ");
  const meta = Object.entries(job.Meta ?? {}).map(([key, value]) => h(Tag, `${key} = ${value}`));
  const items = {
    ID: job.ID !== job.Name && job.ID,
    Version: h("a", { href: jobPage(job.ID, job.Namespace, "versions") }, `v${job.Version}`),
    Namespace: job.Namespace,
    "Node pool": job.NodePool,
    Datacenters: job.Datacenters?.join(", "),
    Priority: job.Priority,
    Schedule: periodic && [
      h("code", schedule),
      ` ${periodic.TimeZone || "UTC"}`,
      !periodic.Enabled && " (off)",
    ],
    "Required meta": isParent(job) && parameters?.MetaRequired?.join(", "),
    Submitted: h(Time, { at: job.SubmitTime }),
    Meta: meta.length > 0 && h("div.row", meta),
  };
  return h(Card, h(Facts, { items }));
}

/** @param {PanelProps} props */
function Rollout({ job }) {
  const path = !isBatch(job) && url`/v1/job/${job.ID}/deployment`;
  const deployment = useQuery(path, { namespace: job.Namespace }).data;
  const isCurrent = deployment?.JobVersion === job.Version && deployment.JobCreateIndex === job.CreateIndex;
  return isCurrent && deployment.Status !== "successful" && h(DeploymentCard, { deployment });
}

/** @type {(group: any, field: string) => number} */
const reserved = (group, field) => group.Tasks.reduce((sum, task) => sum + (task.Resources?.[field] ?? 0), 0);

/** @param {PanelProps} props */
function Groups({ job, summary }) {
  const href = (/** @type {any} */ group) => jobPage(job.ID, job.Namespace, group.Name);
  /** @param {any} group */
  const progress = (group) =>
    h(
      "div.progress",
      h(Breakdown, { parts: allocParts(summary?.Summary?.[group.Name] ?? {}, isBatch(job)), legend: true }),
    );
  const columns = [
    { title: "Group", cell: (group) => h("a", { href: href(group) }, h("strong", group.Name)) },
    { title: "Count", cell: (group) => (isPerNode(job) ? "each node" : number(group.Count)) },
    !isParent(job) && { title: "Allocations", cell: progress },
    { title: "Tasks", class: "wide", cell: (group) => group.Tasks.map((task) => task.Name).join(", ") },
    { title: "CPU each", class: "wide number", cell: (group) => megahertz(reserved(group, "CPU")) },
    { title: "Memory each", class: "wide number", cell: (group) => megabytes(reserved(group, "MemoryMB")) },
    !isPerNode(job) && { title: "", class: "number", cell: (group) => h(Scale, { job, group }) },
  ];
  return h(Card, h(Table, { columns, rows: job.TaskGroups, href }));
}

/** @param {PanelProps} props */
function Children({ job }) {
  const params = {
    namespace: job.Namespace,
    parent: job.ID,
    search: useParam("search")[0],
    status: useParam("status")[0],
  };
  const empty = h(
    Empty,
    { title: "No launches", icon: "clock" },
    "The jobs that this one launches appear here.",
  );
  return h(
    Card,
    h(
      "header.filters",
      h(Search, { label: "Search its launches" }),
      h(Choice, { label: "Status", param: "status", options: ["running", "pending", "dead"] }),
    ),
    h(
      Guard,
      { needs: { namespace: "list-jobs", in: job.Namespace } },
      h(JobTable, { params: { ...params, reverse: true }, empty }),
    ),
  );
}

/** @param {PanelProps} props */
const Work = ({ job }) =>
  isParent(job)
    ? h(Children, { job })
    : h(AllocationTable, { params: { namespace: job.Namespace, job: job.ID }, without: ["Job"] });

const PANELS = [Waiting, Unplaced, Details, Rollout, Groups, Work];

/** @param {PanelProps} props */
export default function Overview({ job, summary }) {
  return PANELS.map((panel) => h(panel, { job, summary }));
}
