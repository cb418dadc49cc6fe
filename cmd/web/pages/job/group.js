import { megabytes, megahertz, plural } from "../../lib/format.js";
import { useQuery } from "../../lib/live.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { AllocationTable } from "../../parts/allocation_table.js";
import { isParent, isPerNode } from "../../parts/job_table.js";
import { Card } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Tag, Time } from "../../parts/values.js";
import { Scale } from "./actions.js";

const TASK_COLUMNS = [
  {
    title: "Task",
    cell: (task) => [h("strong", task.Name), " ", task.Lifecycle && h(Tag, task.Lifecycle.Hook)],
  },
  { title: "Driver", cell: (task) => task.Driver },
  { title: "Runs", class: "wide mono", cell: ({ Config }) => Config?.image ?? Config?.command },
  {
    title: "CPU",
    class: "number",
    cell: ({ Resources }) => (Resources.Cores ? plural(Resources.Cores, "core") : megahertz(Resources.CPU)),
  },
  { title: "Memory", class: "number", cell: (task) => megabytes(task.Resources.MemoryMB) },
];

const SCALING_COLUMNS = [
  { title: "When", cell: (event) => h(Time, { at: event.Time }) },
  { title: "Count", cell: (event) => event.Count !== null && `${event.PreviousCount} → ${event.Count}` },
  {
    title: "Message",
    class: "wrap",
    cell: (event) => [event.Error && h(Tag, { tone: "bad" }, "error"), ` ${event.Message}`],
  },
];

/** @param {{ job: any, group: any }} props */
export default function Group({ job, group }) {
  const scaling = useQuery(url`/v1/job/${job.ID}/scale`, { namespace: job.Namespace }).data;
  const events = scaling?.TaskGroups?.[group.Name]?.Events;
  const params = { namespace: job.Namespace, job: job.ID, group: group.Name };
  const actions = !isPerNode(job) && [h("span.muted", `Count ${group.Count}`), h(Scale, { job, group })];
  return [
    h(
      Card,
      { title: `Group ${group.Name}`, actions },
      h(Table, { columns: TASK_COLUMNS, rows: group.Tasks }),
    ),
    !isParent(job) && h(AllocationTable, { params, without: ["Job"] }),
    events?.length > 0 &&
      h(Card, { title: "Scaling events" }, h(Table, { columns: SCALING_COLUMNS, rows: events })),
  ];
}
