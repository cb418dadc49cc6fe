// The frame of a job's pages.
import { load } from "../../lib/assets.js";
import { jobPage, splitNamespace } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { url } from "../../lib/router.js";
import { useNamespace } from "../../lib/session.js";
import { h } from "../../lib/view.js";
import { isParent, isPerNode, JobKind, JobStatus } from "../../parts/job_table.js";
import { Lazy, loaded, Page } from "../../parts/layout.js";
import { Tag } from "../../parts/values.js";
import { JobActions } from "./actions.js";
import { Description } from "./description.js";
import Overview from "./overview.js";

await load("styles/jobs.css");

/** @param {any} job */
const runs = (job) => !isParent(job);

/**
 * Each module's default export gets `job` and `summary`. Only a tab with a label is listed.
 * @type {{ path: string, label?: string, when?: (job: any) => unknown, load: import("../../parts/layout.js").Loader }[]}
 */
const TABS = [
  { path: "why", label: "Why", when: runs, load: () => import("./why.js") },
  {
    path: "clients",
    label: "Nodes",
    when: (job) => runs(job) && isPerNode(job),
    load: () => import("./nodes.js"),
  },
  { path: "allocations", label: "Allocations", when: runs, load: () => import("./allocations.js") },
  { path: "definition", label: "Definition", load: () => import("./definition.js") },
  { path: "versions", label: "Versions", load: () => import("./versions.js") },
  {
    path: "deployments",
    label: "Deployments",
    when: (job) => !job.Type.endsWith("batch"),
    load: () => import("./deployments.js"),
  },
  { path: "evaluations", label: "Evaluations", when: runs, load: () => import("./evaluations.js") },
  { path: "services", label: "Services", when: runs, load: () => import("./services.js") },
  { path: "moves", label: "Moves", when: (job) => job.Type === "service", load: () => import("./moves.js") },
  {
    path: "restarts",
    label: "Restarts",
    when: (job) => job.TaskGroups.some((group) => group.RollingRestart),
    load: () => import("./restarts.js"),
  },
  { path: "edit", load: () => import("./edit.js") },
];

const loadGroup = () => import("./group.js");

/** @param {{ name: string, tab: string }} props `tab` may also be the name of a group, as in Nomad */
export default function Job({ name, tab }) {
  const [id, namespace] = splitNamespace(name, useNamespace());
  const query = useQuery(url`/v1/job/${id}`, { namespace });
  const summary = useQuery(query.data && url`/v1/job/${id}/summary`, { namespace }).data;
  return loaded(query, (job) => {
    const current = TABS.find((each) => each.path === tab);
    const group = !current && job.TaskGroups.find((each) => each.Name === tab);
    const listed = TABS.filter((each) => each.label && (!each.when || each.when(job)));
    return h(
      Page,
      {
        title: job.Name,
        crumbs: [
          { label: "Jobs", href: "/ui/jobs" },
          ...(job.ParentID ? [{ label: job.ParentID, href: jobPage(job.ParentID, namespace) }] : []),
        ],
        badges: [h(JobStatus, { job, summary }), h(Tag, job.Type), h(JobKind, { job })],
        summary: job.UI && h(Description, { ui: job.UI }),
        actions: h(JobActions, { job }),
        tabs: [{ path: "", label: "Overview" }, ...listed].map(({ path, label }) => ({
          label,
          href: jobPage(id, namespace, path),
          current: path === (current?.path ?? ""),
        })),
      },
      current || group
        ? h(Lazy, { key: tab, load: current?.load ?? loadGroup, props: { job, summary, group } })
        : h(Overview, { job, summary }),
    );
  });
}
