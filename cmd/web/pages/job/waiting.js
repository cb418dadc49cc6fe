// A panel on a job's overview: its dependencies, and its place in its queue.
import { number } from "../../lib/format.js";
import { jobPage, queuePage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Card, Notice } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Status } from "../../parts/values.js";

/** @type {Record<string, import("../../parts/values.js").Tone>} */
const TONES = { met: "good", waiting: "busy", failed: "bad" };

/** @param {{ job: any }} props */
export function Waiting({ job }) {
  const namespace = job.Namespace;
  const path = (job.Dependencies || job.Queue) && url`/v1/job/${job.ID}/dependencies`;
  const { Hold: hold, Dependencies: dependencies } = useQuery(path, { namespace }).data ?? {};
  const queue = job.Queue && h("a", { href: queuePage(job.Queue.Name, namespace) }, job.Queue.Name);
  const columns = [
    { title: "Job", cell: (each) => h("a", { href: jobPage(each.Job, namespace) }, each.Job) },
    { title: "State", cell: (each) => h(Status, { value: each.State, tone: TONES[each.State] }) },
    { title: "Because", class: "wrap", cell: (each) => each.Reason },
  ];
  const title = hold?.State === "dependencies" ? "Waiting for its dependencies" : "Dependencies";
  return [
    hold?.State === "queued" && h(Notice, `Waiting at position ${number(hold.Position)} in queue `, queue),
    dependencies?.length > 0 && h(Card, { title }, h(Table, { columns, rows: dependencies })),
  ];
}
