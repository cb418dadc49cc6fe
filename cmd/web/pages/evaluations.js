import { useParam } from "../lib/router.js";
import { useNamespace } from "../lib/session.js";
import { h } from "../lib/view.js";
import { Choice, Search } from "../parts/controls.js";
import { EvaluationTable } from "../parts/evaluation_table.js";
import { Card, Page } from "../parts/layout.js";
import Evaluation from "./evaluation.js";

const STATUSES = ["pending", "blocked", "complete", "failed", "canceled"];

export default function Evaluations() {
  const params = { namespace: useNamespace(), search: useParam("search")[0], status: useParam("status")[0] };
  const [id] = useParam("currentEval"); // how Nomad's CLI links to one
  if (id) return h(Evaluation, { id });
  return h(
    Page,
    { title: "Evaluations" },
    h(
      Card,
      h(
        "header.filters",
        h(Search, { label: "Search by job or ID" }),
        h(Choice, { label: "Status", param: "status", options: STATUSES }),
      ),
      h(EvaluationTable, { params }),
    ),
  );
}
