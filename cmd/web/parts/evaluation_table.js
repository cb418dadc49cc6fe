import { evalPage, jobPage } from "../lib/links.js";
import { h } from "../lib/view.js";
import { Empty } from "./layout.js";
import { PagedTable } from "./table.js";
import { Id, Status, Tag, Time } from "./values.js";

/** @param {any} evaluation */
export const evaluationHref = (evaluation) => evalPage(evaluation.ID);

/** @param {boolean} withJob */
export const evaluationColumns = (withJob) => [
  { title: "ID", cell: (row) => h(Id, { id: row.ID, page: evalPage }) },
  withJob && { title: "Job", cell: (row) => h("a", { href: jobPage(row.JobID, row.Namespace) }, row.JobID) },
  {
    title: "Status",
    cell: (row) =>
      h(
        "div.row",
        h(Status, { value: row.Status }),
        row.FailedTGAllocs && h(Tag, { tone: "warn" }, "not all placed"),
      ),
  },
  { title: "Triggered by", class: withJob ? "wide" : "", cell: (row) => row.TriggeredBy },
  { title: "Priority", class: "wide", cell: (row) => row.Priority },
  { title: "Created", class: "wide", cell: (row) => h(Time, { at: row.CreateTime }) },
];

/** @param {{ params: import("../lib/api.js").Params }} props those of /v1/browse/evaluations */
export const EvaluationTable = ({ params }) =>
  h(PagedTable, {
    path: "/v1/browse/evaluations",
    params,
    columns: evaluationColumns(!params.job),
    href: evaluationHref,
    empty: h(
      Empty,
      { title: "No evaluations", icon: "evaluation" },
      "Each is one run of the scheduler for a job.",
    ),
  });
