import { useParam } from "../lib/router.js";
import { useNamespace } from "../lib/session.js";
import { h } from "../lib/view.js";
import { Choice, Search } from "../parts/controls.js";
import { DeploymentTable } from "../parts/deployment.js";
import { Card, Page } from "../parts/layout.js";

const STATUSES = ["running", "paused", "successful", "failed", "cancelled"];

export default function Deployments() {
  const params = { namespace: useNamespace(), search: useParam("search")[0], status: useParam("status")[0] };
  return h(
    Page,
    { title: "Deployments" },
    h(
      Card,
      h(
        "header.filters",
        h(Search, { label: "Search by job or ID" }),
        h(Choice, { label: "Status", param: "status", options: STATUSES }),
      ),
      h(DeploymentTable, { params }),
    ),
  );
}
