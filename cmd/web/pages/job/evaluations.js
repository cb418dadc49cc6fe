import { h } from "../../lib/view.js";
import { Action } from "../../parts/controls.js";
import { EvaluationTable } from "../../parts/evaluation_table.js";
import { Card } from "../../parts/layout.js";
import { change, toChange } from "./actions.js";

/** @param {{ job: any }} props */
export default function Evaluations({ job }) {
  const actions = h(Action, {
    label: "Evaluate now",
    class: "small",
    needs: toChange(job, "evaluate-job"),
    run: () => change(job, "/evaluate", {}),
  });
  const params = { namespace: job.Namespace, job: job.ID };
  return h(Card, { title: "Evaluations", actions }, h(EvaluationTable, { params }));
}
