// An allocation. After its ID the address has a task, TASK/logs, TASK/terminal, fs/PATH or TASK/fs/PATH.
import { put } from "../../lib/api.js";
import { shortId } from "../../lib/format.js";
import { allocPage, jobPage, nodePage } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { AllocStatus } from "../../parts/alloc_columns.js";
import { Action, Copy, Field } from "../../parts/controls.js";
import { Empty, Guard, Lazy, loaded, Page } from "../../parts/layout.js";
import { isRunning, taskPage, tasksOf } from "./tasks.js";

const ALL_TASKS = "All that run";
const SIGNALS = [
  "SIGHUP",
  "SIGINT",
  "SIGTERM",
  "SIGQUIT",
  "SIGUSR1",
  "SIGUSR2",
  "SIGSTOP",
  "SIGCONT",
  "SIGKILL",
];

/** @type {Record<string, { load: import("../../parts/layout.js").Loader, needs: string }>} */
const TABS = {
  "": { load: () => import("./overview.js"), needs: "read-job" },
  logs: { load: () => import("./logs.js"), needs: "read-logs read-fs" },
  fs: { load: () => import("./files.js"), needs: "read-fs" },
  terminal: { load: () => import("./terminal.js"), needs: "alloc-exec" },
};

/** @param {{ alloc: any, task?: string }} props */
function Actions({ alloc, task }) {
  const needs = { namespace: "alloc-lifecycle", in: alloc.Namespace };
  const running = tasksOf(alloc).flatMap((each) => (isRunning(alloc, each) ? each.name : []));
  const unavailable = running.length === 0 && "No task is running.";
  const initial = task && running.includes(task) ? task : ALL_TASKS;
  const choice = h(Field, { label: "Task", name: "task", options: [ALL_TASKS, ...running], initial });
  /** @param {Record<string, any>} values */
  const chosen = (values) => (values.task === ALL_TASKS ? "" : values.task);
  const base = url`/v1/client/allocation/${alloc.ID}`;
  const isOver = alloc.DesiredStatus !== "run" || ["complete", "failed", "lost"].includes(alloc.ClientStatus);
  return [
    h(Action, {
      label: "Signal",
      needs,
      unavailable,
      confirm: {
        title: `Signal ${alloc.Name}?`,
        body: [choice, h(Field, { label: "Signal", name: "signal", options: SIGNALS })],
      },
      run: (values) => put(`${base}/signal`, { Task: chosen(values), Signal: values.signal }),
      done: "The signal was sent.",
    }),
    h(Action, {
      label: "Restart",
      needs,
      unavailable,
      confirm: {
        title: `Restart ${alloc.Name}?`,
        body: [h("p", "It stays on its node, and the restart policy does not count this."), choice],
      },
      run: (values) => put(`${base}/restart`, { TaskName: chosen(values) }),
      done: `${alloc.Name} is restarting.`,
    }),
    h(Action, {
      label: "Stop",
      class: "danger",
      needs,
      unavailable: isOver && "It has ended, or is being stopped.",
      confirm: {
        title: `Stop ${alloc.Name}?`,
        body: "Its tasks are stopped, and the scheduler replaces it.",
      },
      run: () => put(url`/v1/allocation/${alloc.ID}/stop`),
      done: `${alloc.Name} is stopping.`,
    }),
  ];
}

/** @param {{ alloc: any, rest: string }} props */
function Allocation({ alloc, rest }) {
  const tasks = tasksOf(alloc);
  const [first, ...others] = rest.split("/").filter(Boolean);
  const [named, tab = "", ...path] = first === "fs" ? ["", first, ...others] : [first, ...others];
  const task = named ? tasks.find((each) => each.name === named) : tasks[0];
  const link = (/** @type {string} */ label, /** @type {string} */ name, /** @type {string} */ href) => ({
    label,
    href,
    current: tab === name,
  });
  const props = { alloc, task, named, path: named ? [named, ...path] : path };
  return h(
    Page,
    {
      title: alloc.Name,
      crumbs: [
        { label: "Allocations", href: "/ui/allocations" },
        { label: alloc.JobID, href: jobPage(alloc.JobID, alloc.Namespace) },
      ],
      badges: h(AllocStatus, { alloc }),
      summary: [
        h("span.mono", { title: alloc.ID }, shortId(alloc.ID)),
        h(Copy, { text: alloc.ID, label: "Copy the ID" }),
        " on ",
        h("a", { href: nodePage(alloc.NodeID) }, alloc.NodeName),
      ],
      actions: h(Actions, { alloc, task: named }),
      tabs: [
        link("Overview", "", allocPage(alloc.ID)),
        link("Logs", "logs", taskPage(alloc.ID, (task ?? tasks[0]).name, "logs")),
        link("Files", "fs", `${allocPage(alloc.ID)}/fs`),
        link("Terminal", "terminal", taskPage(alloc.ID, (task ?? tasks[0]).name, "terminal")),
      ],
    },
    task && Object.hasOwn(TABS, tab)
      ? h(
          Guard,
          { needs: { namespace: TABS[tab].needs, in: alloc.Namespace } },
          h(Lazy, { load: TABS[tab].load, props }),
        )
      : h(Empty, { title: task ? "There is no such page" : `It has no task “${named}”` }),
  );
}

/** @param {{ id: string, rest: string }} props */
export default function AllocationPage({ id, rest }) {
  return loaded(useQuery(url`/v1/allocation/${id}`), (alloc) => h(Allocation, { alloc, rest }));
}
