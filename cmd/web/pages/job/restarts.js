// The turns of a rolling restart.
import { put } from "../../lib/api.js";
import { sentence } from "../../lib/format.js";
import { allocPage, nodePage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action } from "../../parts/controls.js";
import { Card, Empty, loaded } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Id, Status, Time } from "../../parts/values.js";

const COLUMNS = [
  { title: "Copy", cell: (turn) => h("a", { href: allocPage(turn.AllocID) }, turn.Name) },
  {
    title: "Status",
    cell: ({ Status: value }) => h(Status, { value, tone: value === "restarting" ? "busy" : undefined }),
  },
  { title: "Has a turn", class: "wide", cell: (turn) => (turn.Holding ? "yes" : "no") },
  { title: "Node", class: "wide", cell: (turn) => h(Id, { id: turn.NodeID, page: nodePage }) },
  { title: "Note", class: "wrap", cell: (turn) => sentence(turn.StatusDescription) },
  { title: "Since", class: "wide", cell: (turn) => h(Time, { at: turn.ModifyTime }) },
];

/** @param {{ job: any }} props */
export default function Restarts({ job }) {
  const params = { namespace: job.Namespace };
  const query = useQuery("/v1/rolling-restarts", { ...params, job: job.ID });
  const turns = [...(query.data ?? [])].sort((a, b) => a.CreateIndex - b.CreateIndex);
  const isHeld = turns.some((turn) => turn.Holding && turn.Status !== "restarting");
  const actions = h(Action, {
    label: "Resume",
    needs: { namespace: "alloc-lifecycle", in: job.Namespace },
    unavailable: !isHeld && "No unhealthy or lost copy holds a turn.",
    confirm: {
      title: "Go on with the restarts?",
      body: "The next copies restart, although those before them are not healthy.",
    },
    run: () => put(url`/v1/rolling-restarts/resume/${job.ID}`, {}, params),
  });
  const empty = h(
    Empty,
    { title: "No restarts are under way", icon: "clock" },
    "When a template changes, the copies take their turns here.",
  );
  return h(
    Card,
    { title: "Rolling restarts", actions },
    loaded(query, () => h(Table, { columns: COLUMNS, rows: turns, empty })),
  );
}
