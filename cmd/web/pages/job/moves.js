import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Card } from "../../parts/layout.js";
import { MoveTable, Rebalance } from "../../parts/moves.js";

/** @param {{ job: any }} props */
export default function Moves({ job }) {
  const params = { namespace: job.Namespace };
  const actions = h(Rebalance, {
    label: "Rebalance",
    path: url`/v1/rebalance/job/${job.ID}`,
    params,
    needs: { namespace: "alloc-lifecycle", in: job.Namespace },
  });
  return h(Card, { title: "Moves", actions }, h(MoveTable, { params: { ...params, job: job.ID } }));
}
