import { useParam } from "../lib/router.js";
import { useNamespace } from "../lib/session.js";
import { h } from "../lib/view.js";
import { Action, Choice, Search } from "../parts/controls.js";
import { JobTable } from "../parts/job_table.js";
import { Card, Empty, Page } from "../parts/layout.js";

export default function Jobs() {
  const namespace = useNamespace();
  const [[search], [status], [type]] = [useParam("search"), useParam("status"), useParam("type")];
  const needs = { namespace: "submit-job register-job", in: namespace };
  const empty =
    search || status || type
      ? h(Empty, { title: "No job matches" }, "Try another search, or another namespace.")
      : h(
          Empty,
          { title: "No jobs yet", icon: "job" },
          "Run one from here, or with ",
          h("code", "drover job run"),
          ".",
        );
  return h(
    Page,
    {
      title: "Jobs",
      actions: h(Action, { label: "Run a job", class: "primary", href: "/ui/jobs/run", needs }),
    },
    h(
      Card,
      h(
        "header.filters",
        h(Search, { label: "Search jobs" }),
        h(Choice, { label: "Status", param: "status", options: ["running", "pending", "dead"] }),
        h(Choice, { label: "Type", param: "type", options: ["service", "batch", "system", "sysbatch"] }),
      ),
      h(JobTable, { params: { namespace, search, status, type }, empty }),
    ),
  );
}
