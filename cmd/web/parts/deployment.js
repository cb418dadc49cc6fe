// A deployment as it goes on, with what an operator can do about it.
import { put } from "../lib/api.js";
import { load } from "../lib/assets.js";
import { number, plural, toDate } from "../lib/format.js";
import { deploymentPage, jobPage } from "../lib/links.js";
import { url } from "../lib/router.js";
import { h } from "../lib/view.js";
import { Action } from "./controls.js";
import { Card, Empty } from "./layout.js";
import { PagedTable } from "./table.js";
import { Breakdown, Id, Status, Tag, Time } from "./values.js";

await load("styles/jobs.css");

/** @param {any} deployment */
const isActive = (deployment) => !["successful", "failed", "cancelled"].includes(deployment.Status);

/** @type {(deployment: any) => any[]} */
const groupsOf = (deployment) =>
  Object.entries(deployment.TaskGroups ?? {}).map(([Name, group]) => ({ Name, ...group }));

/** @param {any} group */
const awaitsPromotion = (group) => group.DesiredCanaries > 0 && !group.Promoted;
/** @param {any} group */
const hasHealthyCanaries = (group) => group.HealthyAllocs >= group.DesiredCanaries;

/** @param {{ deployment: any }} props */
export function DeploymentStatus({ deployment }) {
  const waiting = groupsOf(deployment).filter(awaitsPromotion);
  if (deployment.Status !== "running") return h(Status, { value: deployment.Status });
  return waiting.some((group) => !group.AutoPromote) && waiting.every(hasHealthyCanaries)
    ? h(Status, { value: "needs promotion", tone: "warn" })
    : h(Status, { value: "running", tone: "busy" });
}

/** @param {any[]} groups */
function partsOf(groups) {
  const sum = (/** @type {string} */ field) => groups.reduce((total, group) => total + group[field], 0);
  const decided = sum("HealthyAllocs") + sum("UnhealthyAllocs");
  return [
    { label: "healthy", count: sum("HealthyAllocs") },
    { label: "unhealthy", count: sum("UnhealthyAllocs") },
    { label: "starting", count: sum("PlacedAllocs") - decided },
    { label: "to come", count: sum("DesiredTotal") - sum("PlacedAllocs") },
  ];
}

/**
 * @param {any} deployment
 * @param {string} verb
 * @param {object} body
 */
const steering = ({ ID, Namespace }, verb, body) => ({
  needs: { namespace: `submit-job ${verb}-deployment`, in: Namespace },
  run: () => put(url`/v1/deployment/${verb}/${ID}`, { DeploymentID: ID, ...body }, { namespace: Namespace }),
});

/** @param {{ deployment: any, groups: any[], label: string, class: string }} props */
const Promote = ({ deployment, groups, ...rest }) =>
  h(Action, {
    ...rest,
    ...steering(deployment, "promote", { Groups: groups.map((group) => group.Name) }),
    unavailable: !groups.every(hasHealthyCanaries) && "Not all canaries are healthy yet.",
    confirm: {
      title: `Promote version ${deployment.JobVersion} of ${deployment.JobID}?`,
      body: `The other allocations of ${groups.map((group) => group.Name).join(", ")} are then replaced.`,
    },
    done: "Promoted",
  });

/** @param {{ deployment: any }} props */
function Steering({ deployment }) {
  const groups = groupsOf(deployment);
  const waiting = groups.filter(awaitsPromotion);
  const Pause = deployment.Status !== "paused";
  const outcome = groups.some((group) => group.AutoRevert)
    ? "The job goes back to its last stable version."
    : "No more allocations are replaced, and the job stays at this version.";
  return [
    h(Action, {
      label: Pause ? "Pause" : "Resume",
      class: "small",
      ...steering(deployment, "pause", { Pause }),
    }),
    h(Action, {
      label: "Fail",
      class: "small danger",
      ...steering(deployment, "fail", {}),
      confirm: { title: `Fail this deployment of ${deployment.JobID}?`, body: outcome, label: "Fail it" },
    }),
    waiting.length > 0 &&
      h(Promote, { deployment, groups: waiting, label: "Promote", class: "small primary" }),
  ];
}

/** @param {{ deployment: any, group: any }} props */
function GroupProgress({ deployment, group }) {
  const isOpen = isActive(deployment) && group.HealthyAllocs < group.DesiredTotal;
  const isOneOfMany = isOpen && groupsOf(deployment).filter(awaitsPromotion).length > 1;
  const canaries = plural(group.DesiredCanaries, "canary", "canaries");
  return h(
    "div.rollout",
    h(
      "div.row",
      h("strong", group.Name),
      group.DesiredCanaries > 0 &&
        h(Tag, { tone: "busy" }, group.Promoted ? `${canaries}, promoted` : canaries),
      group.AutoPromote && h(Tag, "promotes itself"),
      group.AutoRevert && h(Tag, "reverts on failure"),
      isOneOfMany &&
        awaitsPromotion(group) &&
        h(Promote, { deployment, groups: [group], label: `Promote ${group.Name}`, class: "small" }),
      h(
        "span.muted",
        `${number(group.HealthyAllocs)} of ${number(group.DesiredTotal)} healthy`,
        isOpen &&
          toDate(group.RequireProgressBy) &&
          !(awaitsPromotion(group) && hasHealthyCanaries(group)) && [
            " · deadline ",
            h(Time, { at: group.RequireProgressBy }),
          ],
      ),
    ),
    h(Breakdown, { parts: partsOf([group]), legend: true }),
  );
}

/** @param {{ deployment: any }} props */
export const DeploymentCard = ({ deployment }) =>
  h(
    Card,
    {
      title: h(
        "span.row",
        h("a", { href: deploymentPage(deployment.ID) }, `Deployment of version ${deployment.JobVersion}`),
        h(DeploymentStatus, { deployment }),
      ),
      actions: isActive(deployment) && h(Steering, { deployment }),
    },
    h("p.muted", deployment.StatusDescription, " · began ", h(Time, { at: deployment.CreateTime })),
    groupsOf(deployment).map((group) => h(GroupProgress, { key: group.Name, deployment, group })),
  );

/** @param {{ params: import("../lib/api.js").Params }} props those of /v1/browse/deployments */
export function DeploymentTable({ params }) {
  const columns = [
    { title: "ID", cell: (row) => h(Id, { id: row.ID, page: deploymentPage }) },
    !params.job && {
      title: "Job",
      cell: (row) => h("a", { href: jobPage(row.JobID, row.Namespace) }, row.JobID),
    },
    { title: "Version", class: "wide", cell: (row) => `v${row.JobVersion}` },
    { title: "Status", cell: (deployment) => h(DeploymentStatus, { deployment }) },
    { title: "Progress", class: "wide", cell: (row) => h(Breakdown, { parts: partsOf(groupsOf(row)) }) },
    { title: "Description", class: "wide muted", cell: (row) => row.StatusDescription },
    { title: "Began", class: "wide", cell: (row) => h(Time, { at: row.CreateTime }) },
  ];
  const empty = h(
    Empty,
    { title: "No deployments", icon: "deployment" },
    "One rolls out each version of a service.",
  );
  const href = (/** @type {any} */ row) => deploymentPage(row.ID);
  return h(PagedTable, { path: "/v1/browse/deployments", params, columns, href, empty });
}
