import { shortId, toDate } from "../lib/format.js";
import { deploymentPage, evalPage, jobPage, nodePage } from "../lib/links.js";
import { useQuery } from "../lib/live.js";
import { url } from "../lib/router.js";
import { h } from "../lib/view.js";
import { Copy } from "../parts/controls.js";
import { evaluationColumns, evaluationHref } from "../parts/evaluation_table.js";
import { Card, Facts, loaded, Page } from "../parts/layout.js";
import { PlacementFailures } from "../parts/placement.js";
import { Table } from "../parts/table.js";
import { Id, Status, Time } from "../parts/values.js";

/** @type {(id: string | undefined, page: (id: string) => string) => import("../lib/view.js").View} */
const link = (id, page) => id && h(Id, { id, page });

/** @param {any} evaluation */
const factsOf = (evaluation) => ({
  Job: h("a", { href: jobPage(evaluation.JobID, evaluation.Namespace) }, evaluation.JobID),
  Namespace: evaluation.Namespace,
  "Triggered by": evaluation.TriggeredBy,
  Priority: evaluation.Priority,
  Node: link(evaluation.NodeID, nodePage),
  Deployment: link(evaluation.DeploymentID, deploymentPage),
  Follows: link(evaluation.PreviousEval, evalPage),
  "Continued by": link(evaluation.BlockedEval ?? evaluation.NextEval, evalPage),
  Due: toDate(evaluation.WaitUntil) && h(Time, { at: evaluation.WaitUntil }),
  Created: h(Time, { at: evaluation.CreateTime }),
  Changed: h(Time, { at: evaluation.ModifyTime }),
});

/** @param {{ id: string }} props */
export default function Evaluation({ id }) {
  return loaded(useQuery(url`/v1/evaluation/${id}`, { related: true }), (evaluation) =>
    h(
      Page,
      {
        title: `Evaluation ${shortId(id)}`,
        crumbs: [{ label: "Evaluations", href: "/ui/evaluations" }],
        badges: [h(Status, { value: evaluation.Status }), h(Copy, { text: id, label: "Copy its ID" })],
        summary: evaluation.StatusDescription,
      },
      h(PlacementFailures, { failures: evaluation.FailedTGAllocs }),
      h(Card, h(Facts, { items: factsOf(evaluation) })),
      evaluation.RelatedEvals?.length > 0 &&
        h(
          Card,
          { title: "Related evaluations" },
          h(Table, {
            columns: evaluationColumns(false),
            rows: evaluation.RelatedEvals,
            href: evaluationHref,
          }),
        ),
    ),
  );
}
