import { number } from "../lib/format.js";
import { jobPage } from "../lib/links.js";
import { h } from "../lib/view.js";
import { PagedTable } from "./table.js";
import { Breakdown, Status, Tag, Time } from "./values.js";

/** @typedef {Record<string, number>} Counts of a TaskGroupSummary */

/** @param {any} job a Job, or its stub */
export const isParent = (job) => Boolean(job.Periodic || (job.ParameterizedJob && !job.Dispatched));
/** @param {any} job */
export const isBatch = (job) => job.Type.endsWith("batch");
/** @param {any} job */
export const isPerNode = (job) => job.Type.startsWith("sys");

/**
 * @param {any} summary a JobSummary
 * @returns {Counts}
 */
export function totalOf(summary) {
  const total = { Queued: 0, Starting: 0, Running: 0, Unknown: 0, Complete: 0, Failed: 0, Lost: 0 };
  for (const counts of Object.values(summary?.Summary ?? {})) {
    for (const status in total) total[status] += counts[status];
  }
  return total;
}

/**
 * @param {Counts} counts
 * @param {boolean} [withEnded] the ended ones are counted for ever, which tells nothing about a service
 */
export const allocParts = (counts, withEnded) =>
  ["Running", "Starting", "Queued", "Unknown", ...(withEnded ? ["Complete", "Failed", "Lost"] : [])].map(
    (status) => ({ label: status.toLowerCase(), count: counts[status] }),
  );

/**
 * Says more than a job's own status, which is only pending, running or dead.
 * @param {{ job: any, summary: any }} props
 */
export function JobStatus({ job, summary }) {
  const { Queued, Running, Unknown, Complete, Failed } = totalOf(summary);
  let value = job.Status;
  if (job.Stop) value = "stopped";
  else if (isParent(job)) value = "ready";
  else if (value === "dead" && isBatch(job)) value = Failed > Complete ? "failed" : "complete";
  else if (value === "dead") value = Failed > 0 ? "failed" : "dead";
  else if (Queued + Unknown > 0) value = Running > 0 && !isBatch(job) ? "degraded" : "waiting";
  return h(Status, {
    value,

    title: `Its status is ${job.Status}`,
  });
}

/** @param {{ job: any }} props */
export const JobKind = ({ job }) => [
  job.Periodic && h(Tag, "periodic"),
  job.ParameterizedJob && !job.Dispatched && h(Tag, "parameterized"),
];

/** @param {any} job */
function progress(job) {
  const children = job.JobSummary?.Children ?? {};
  const parts = isParent(job)
    ? ["Running", "Pending", "Dead"].map((status) => ({
        label: status === "Dead" ? "ended" : status.toLowerCase(),
        count: children[status] ?? 0,
      }))
    : allocParts(totalOf(job.JobSummary), isBatch(job));
  const all = parts.reduce((sum, part) => sum + part.count, 0);
  const most = parts.find((part) => part.count > 0) ?? parts[0];
  const text = isParent(job)
    ? `${number(all)} launched`
    : `${number(most.count)} of ${number(all)} ${most.label}`;
  return h("div.progress", h(Breakdown, { parts }), h("span.muted.wide", text));
}

/** @param {{ params: import("../lib/api.js").Params, empty: import("../lib/view.js").View }} props */
export function JobTable({ params, empty }) {
  const href = (/** @type {any} */ job) => jobPage(job.ID, job.Namespace);
  const columns = [
    { title: "Name", cell: (job) => h("a", { href: href(job) }, h("strong", job.Name)) },
    params.namespace === "*" && { title: "Namespace", class: "wide", cell: (job) => job.Namespace },
    { title: "Status", cell: (job) => h(JobStatus, { job, summary: job.JobSummary }) },
    !params.parent && { title: "Type", class: "wide", cell: (job) => [`${job.Type} `, h(JobKind, { job })] },
    { title: "Allocations", cell: progress },
    !params.parent && { title: "Pool", class: "wide", cell: (job) => job.NodePool },
    { title: "Submitted", class: "wide", cell: (job) => h(Time, { at: job.SubmitTime }) },
  ];
  return h(PagedTable, { path: "/v1/browse/jobs", params, columns, href, empty });
}
