// Nomad's address for a terminal, /exec/JOB/GROUP/TASK?allocation=ID. It leads to that of an allocation.
import { jobPage, splitNamespace } from "../../lib/links.js";
import { useQuery } from "../../lib/live.js";
import { navigate, useParam } from "../../lib/router.js";
import { h, useEffect } from "../../lib/view.js";
import { Card, Empty, loaded, Page } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Id } from "../../parts/values.js";
import { taskPage } from "./tasks.js";

/** @param {{ name: string, group: string, task: string }} props */
export default function Exec({ name, group, task }) {
  const [job, namespace] = splitNamespace(name, useParam("namespace")[0]);
  const [search] = useParam("allocation");
  const query = useQuery("/v1/browse/allocations", { namespace, job, group, search, status: "running" });
  const rows = (query.data ?? []).flatMap((/** @type {any} */ alloc) =>
    Object.keys(alloc.TaskStates ?? {})
      .filter((each) => alloc.TaskStates[each].State === "running" && (!task || each === task))
      .map((each) => ({ alloc, task: each, href: taskPage(alloc.ID, each, "terminal") })),
  );
  const only = rows.length === 1 && rows[0].href;
  useEffect(() => only && navigate(only, { replace: true }), [only]);
  const columns = [
    { title: "Task", cell: (row) => h("a", { href: row.href }, row.task) },
    { title: "Allocation", cell: (row) => [h(Id, { id: row.alloc.ID }), ` ${row.alloc.Name}`] },
    { title: "Node", class: "wide", cell: (row) => row.alloc.NodeName },
  ];
  const empty = h(Empty, { title: "No such task is running", icon: "terminal" });
  return h(
    Page,
    { title: "Open a terminal", crumbs: [{ label: job, href: jobPage(job, namespace) }] },
    h(
      Card,
      loaded(query, () => h(Table, { rows, columns, empty, href: (row) => row.href })),
    ),
  );
}
