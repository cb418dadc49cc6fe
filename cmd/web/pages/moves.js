import { useParam } from "../lib/router.js";
import { useNamespace } from "../lib/session.js";
import { h } from "../lib/view.js";
import { Card, Page } from "../parts/layout.js";
import { MoveTable, Rebalance } from "../parts/moves.js";

export default function Moves() {
  const params = { namespace: useNamespace(), node: useParam("node")[0] };
  const actions = h(Rebalance, {
    label: "Free nodes",
    path: "/v1/rebalance/nodes",
    needs: { node: "write" },
  });
  return h(Page, { title: "Moves", actions }, h(Card, h(MoveTable, { params })));
}
