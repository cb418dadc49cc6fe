import { bytes, megabytes, megahertz, sentence } from "../../lib/format.js";
import { allocPage, deploymentPage, evalPage, jobPage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Chart, SAMPLING } from "../../parts/chart.js";
import { Card, Empty, Facts, Notice } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Id, Status, Tag, Time } from "../../parts/values.js";
import { isRunning, taskPage, tasksOf } from "./tasks.js";

/** @typedef {import("./tasks.js").Task} Task */

const BAD_EVENTS = /Fail|Not Restarting|Unhealthy|Exceeded/;

/** @param {any} usage a ResourceUsage */
const memoryOf = (usage) => usage?.MemoryStats && (usage.MemoryStats.RSS || usage.MemoryStats.Usage);

/** @param {any} event */
function toneOfEvent(event) {
  if (event.FailsTask || event.ExitCode > 0 || BAD_EVENTS.test(event.Type)) return "bad";
  if (event.Type === "Started") return "good";
  return event.Type.startsWith("Restart") ? "warn" : "idle";
}

/** @param {{ alloc: any }} props */
function Summary({ alloc }) {
  /** @type {(id: string | undefined, page: (id: string) => string) => any} */
  const link = (id, page) => id && h(Id, { id, page });
  const items = {
    Job: h("a", { href: jobPage(alloc.JobID, alloc.Namespace) }, `${alloc.JobID} v${alloc.Job.Version}`),
    Namespace: alloc.Namespace,
    Desired: alloc.DesiredStatus,
    Created: h(Time, { at: alloc.CreateTime }),
    Changed: h(Time, { at: alloc.ModifyTime }),
    Evaluation: link(alloc.EvalID, evalPage),
    Deployment: link(alloc.DeploymentID, deploymentPage),
    Replaces: link(alloc.PreviousAllocation, allocPage),
    "Replaced by": link(alloc.NextAllocation, allocPage),
    "Preempted by": link(alloc.PreemptedByAllocation, allocPage),
    "Next attempt": !alloc.NextAllocation && link(alloc.FollowupEvalID, evalPage),
    Reschedules: alloc.RescheduleTracker?.Events?.length || undefined,
  };
  /** @type {any[]} */
  const ports = alloc.AllocatedResources?.Shared?.Ports ?? [];
  const addresses = ports.map(({ Label, HostIP, Value, To }) => {
    const host = HostIP.includes(":") ? `[${HostIP}]` : HostIP;
    return [`Port ${Label}`, h("span.mono", `${host}:${Value}`, To > 0 && ` → ${To}`)];
  });
  return h(Card, h(Facts, { items: { ...items, ...Object.fromEntries(addresses) } }));
}

/** @param {{ tasks: Task[], usage: any, at?: number }} props */
function Charts({ tasks, usage, at }) {
  /** @param {(resources: any) => number} pick */
  const reserved = (pick) =>
    tasks.reduce((sum, task) => sum + (task.resources ? pick(task.resources) : 0), 0);
  const cpu = { value: usage?.CpuStats?.TotalTicks, limit: reserved((each) => each.Cpu.CpuShares) };
  const memory = { value: memoryOf(usage), limit: reserved((each) => each.Memory.MemoryMB * 2 ** 20) };
  return h(
    "div.columns",
    h(Card, h(Chart, { label: "CPU", at, format: megahertz, ...cpu })),
    h(Card, h(Chart, { label: "Memory", at, format: bytes, tone: "good", ...memory })),
  );
}

/** @param {{ alloc: any, tasks: Task[], stats: any }} props */
function Tasks({ alloc, tasks, stats }) {
  /** @type {(task: Task, pick: (usage: any) => number | undefined, format: (value: number) => string) => any} */
  const now = (task, pick, format) => {
    const value = isRunning(alloc, task) ? pick(stats?.Tasks?.[task.name]?.ResourceUsage) : undefined;
    return value != null && `${format(value)} of `;
  };
  /** @param {Task} task */
  const name = ({ name, spec }) =>
    h(
      "div.row",
      h("a", { href: taskPage(alloc.ID, name) }, name),
      spec.Lifecycle && h(Tag, spec.Lifecycle.Sidecar ? "sidecar" : spec.Lifecycle.Hook),
    );
  const columns = [
    { title: "Task", cell: name },
    {
      title: "State",
      cell: ({ state }) =>
        h(Status, {
          value: state.Failed ? "failed" : state.State === "dead" ? "ended" : (state.State ?? "pending"),
        }),
    },
    {
      title: "Driver",
      class: "wide",
      cell: ({ spec }) => [spec.Driver, " ", h("span.muted", spec.Config?.image)],
    },
    { title: "Started", class: "wide", cell: ({ state }) => h(Time, { at: state.StartedAt }) },
    { title: "Restarts", class: "number", cell: ({ state }) => state.Restarts ?? 0 },
    {
      title: "CPU",
      class: "number wide",
      cell: (task) => [
        now(task, (usage) => usage?.CpuStats?.TotalTicks, megahertz),
        megahertz(task.resources?.Cpu.CpuShares),
      ],
    },
    {
      title: "Memory",
      class: "number wide",
      cell: (task) => [now(task, memoryOf, bytes), megabytes(task.resources?.Memory.MemoryMB)],
    },
    {
      title: "",
      class: "number",
      cell: (task) => h("a", { href: taskPage(alloc.ID, task.name, "logs") }, "Logs"),
    },
  ];
  return h(
    Card,
    { title: "Tasks" },
    h(Table, { rows: tasks, columns, href: (task) => taskPage(alloc.ID, task.name) }),
  );
}

/** @param {{ alloc: any }} props */
function Checks({ alloc }) {
  const { data } = useQuery(url`/v1/client/allocation/${alloc.ID}/checks`, {}, { every: 3000 });
  const rows = Object.values(data ?? {}).sort((a, b) =>
    `${a.Service} ${a.Check}`.localeCompare(`${b.Service} ${b.Check}`),
  );
  const columns = [
    { title: "Service", class: "wide", cell: (check) => check.Service },
    { title: "Check", cell: (check) => check.Check },
    { title: "Status", cell: (check) => h(Status, { value: check.Status }) },
    { title: "Output", class: "wrap", cell: (check) => h("span.mono", check.Output.slice(0, 400)) },
    { title: "Checked", class: "wide", cell: (check) => h(Time, { at: check.Timestamp * 1e9 }) },
  ];
  return rows.length > 0 && h(Card, { title: "Checks" }, h(Table, { rows, columns }));
}

/** @param {{ tasks: Task[] }} props */
function Events({ tasks }) {
  const rows = tasks
    .flatMap(({ name, state }) => (state.Events ?? []).map((event) => ({ ...event, task: name })))
    .sort((a, b) => a.Time - b.Time)
    .reverse();
  const columns = [
    { title: "When", cell: (event) => h(Time, { at: event.Time }) },
    tasks.length > 1 && { title: "Task", class: "wide", cell: (event) => event.task },
    { title: "Event", cell: (event) => h(Status, { value: event.Type, tone: toneOfEvent(event) }) },
    { title: "Message", class: "wrap pair-value", cell: (event) => event.DisplayMessage },
  ];
  const empty = h(Empty, { title: "No events yet", icon: "clock" }, "Its node has not reported on it.");
  return h(Card, { title: "Task events" }, h(Table, { rows, columns, empty }));
}

/** @param {{ alloc: any, named?: string }} props with `named`, it is about that task alone */
export default function Overview({ alloc, named }) {
  const tasks = tasksOf(alloc).filter((task) => !named || task.name === named);
  const running = tasks.filter((task) => isRunning(alloc, task));
  const stats = useQuery(running.length > 0 && url`/v1/client/allocation/${alloc.ID}/stats`, {}, SAMPLING);
  const sample = named ? stats.data?.Tasks?.[named] : stats.data;
  const isBad = ["failed", "lost", "unknown"].includes(alloc.ClientStatus);
  const remark = (isBad && alloc.ClientDescription) || alloc.DesiredDescription;
  return [
    named &&
      h(
        Notice,
        `This is the task “${named}” alone. `,
        h("a", { href: allocPage(alloc.ID) }, "Show all tasks"),
      ),
    remark && h(Notice, { tone: isBad ? "bad" : "idle" }, sentence(remark)),
    h(Summary, { alloc }),
    stats.error && h(Notice, { tone: "warn" }, `Its node gives no measurements: ${stats.error.message}`),
    running.length > 0 &&
      h(Charts, { key: `of ${named}`, tasks: running, usage: sample?.ResourceUsage, at: sample?.Timestamp }),
    h(Tasks, { alloc, tasks, stats: stats.data }),
    running.length > 0 && h(Checks, { alloc }),
    h(Events, { tasks }),
  ];
}
