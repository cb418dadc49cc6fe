// Why a job is not running, or not healthy.
import { number, plural } from "../../lib/format.js";
import { allocPage, nodePage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { may } from "../../lib/rights.js";
import { url, useParam } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Search } from "../../parts/controls.js";
import { Card, Facts, loaded, Notice } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Code, Id, Status, Tag, Time } from "../../parts/values.js";

/** The answer is not a blocking query. */
const POLL_MS = 3000;

/** @type {Record<string, string>} */
const WITHHELD = {
  nodes: "Nodes are not shown: that needs the right to read them.",
  logs: "The log is not shown: that needs read-logs.",
};

/** @param {any} node */
const nodeLink = (node) => h("a", { href: nodePage(node.NodeID) }, node.NodeName);

/** @param {{ reasons: any[] }} props */
function Reasons({ reasons }) {
  /** @param {any} reason */
  const words = (reason) => [reason.Message, (reason.Details ?? []).map((line) => h("div.muted", line))];
  const columns = [
    { title: "Kind", cell: (reason) => h(Tag, reason.Kind) },
    { title: "Reason", class: "wrap", cell: words },
  ];
  return h(Card, h(Table, { columns, rows: reasons }));
}

/** @param {{ placement: any }} props */
function Placement({ placement }) {
  const rules = [
    { title: "Removed by", class: "wrap", cell: (rule) => (rule.Exhausted ? "no room: " : "") + rule.Rule },
    { title: "Nodes", class: "number", cell: (rule) => number(rule.Nodes) },
  ];
  const misses = [
    { title: "Nearest miss", cell: nodeLink },
    { title: "Why not", class: "wrap", cell: (node) => node.Problems?.join("; ") },
  ];
  const fit = `${number(placement.Fit)} of ${plural(placement.Wanted, "missing copy", "missing copies")} would fit`;
  return h(
    Card,
    { title: `Placement of ${placement.Group}`, actions: h("span.muted", fit) },
    h(Table, { columns: rules, rows: placement.Rules, empty: h("p", "There are no nodes.") }),
    placement.Misses?.length > 0 && h(Table, { columns: misses, rows: placement.Misses }),
  );
}

/** @param {{ failure: any }} props */
function Failure({ failure }) {
  const items = {
    Allocation: h(Id, { id: failure.AllocID, page: allocPage }),
    Task: `${failure.Group}.${failure.Task}, v${failure.JobVersion}`,
    Node: failure.NodeName,
    When: h(Time, { at: failure.Time }),
    Event: failure.Message,
    Log: failure.LogProblem,
  };
  const log = failure.Log?.length > 0 && h(Code, { text: failure.Log.join("\n") });
  return h(Card, { title: "Last failure" }, h(Facts, { items }), log);
}

/** @param {any} node */
function verdict(node) {
  if (!node.Fits) return node.Problems?.join("; ");
  const terms = Object.entries(node.Scores).map(([term, score]) => `${term} ${score.toFixed(3)}`);
  return [
    `Scores ${node.Score.toFixed(3)}; the best node has ${node.BestScore.toFixed(3)}.`,
    h("div.muted", terms.join(", ")),
  ];
}

/** @param {{ nodes?: any[] }} props */
function OneNode({ nodes }) {
  const columns = [
    { title: "Node", cell: nodeLink },
    { title: "Group", cell: (node) => node.Group },
    {
      title: "Another copy",
      cell: (node) =>
        h(Status, { value: node.Fits ? "fits" : "does not fit", tone: node.Fits ? "good" : "bad" }),
    },
    { title: "Because", class: "wrap", cell: verdict },
  ];
  return h(
    Card,
    h("header.filters", h(Search, { label: "Explain a node, by name", param: "node" })),
    nodes?.[0] && h(Table, { columns, rows: nodes }),
  );
}

/** @param {{ job: any }} props */
export default function Why({ job }) {
  const seesNodes = may({ node: "read" });
  const [search] = useParam("node");
  const found = useQuery(seesNodes && search && "/v1/browse/nodes", { search }).data;
  const node = found?.find((each) => each.Name === search) ?? found?.[0];
  const params = { namespace: job.Namespace, node_id: node?.ID };
  return loaded(useQuery(url`/v1/job/${job.ID}/why`, params, { every: POLL_MS, keep: true }), (why) => [
    h(Notice, { tone: why.Fine ? "good" : "warn" }, why.Summary),
    !why.Fine && h(Reasons, { reasons: why.Reasons }),
    (why.Placements ?? []).map(
      (placement) => placement.Fit < placement.Wanted && h(Placement, { placement }),
    ),
    why.Failure && h(Failure, { failure: why.Failure }),
    seesNodes && h(OneNode, { nodes: why.Node }),
    (why.Withheld ?? []).map((what) => h("p.muted", WITHHELD[what])),
  ]);
}
