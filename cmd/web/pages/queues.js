// Batch queues, and the line of one.
import { put, remove } from "../lib/api.js";
import { number } from "../lib/format.js";
import { jobPage, queuePage, splitNamespace } from "../lib/links.js";
import { leaveAfter, useQuery } from "../lib/live.js";
import { navigate, url } from "../lib/router.js";
import { useNamespace } from "../lib/session.js";
import { h } from "../lib/view.js";
import { Action, Field } from "../parts/controls.js";
import { Card, Empty, loaded, Page, Stat } from "../parts/layout.js";
import { PagedTable } from "../parts/table.js";
import { Status, Time } from "../parts/values.js";

/** @param {any} queue */
const standing = (queue) => h(Status, queue.Paused ? { value: "paused" } : { value: "open", tone: "good" });

/** @param {any} queue */
const settings = (queue) => [
  h(Field, {
    label: "Most jobs at once",
    name: "most",
    type: "number",
    min: 1,
    required: true,
    initial: queue.MaxRunning,
  }),
  h(Field, { label: "Description", name: "description", initial: queue.Description }),
];

/** @type {(name: string, namespace: string, values: Record<string, any>) => Promise<unknown>} */
const save = (name, namespace, values) =>
  put(
    url`/v1/queue/${name}`,
    { MaxRunning: Number(values.most), Description: values.description },
    { namespace },
  );

/** @param {{ namespace: string }} props */
function List({ namespace }) {
  const home = namespace === "*" ? "default" : namespace;
  const href = (/** @type {any} */ queue) => queuePage(queue.Name, queue.Namespace);
  const columns = [
    { title: "Name", cell: (queue) => h("a", { href: href(queue) }, h("strong", queue.Name)) },
    { title: "Namespace", class: "wide", cell: (queue) => queue.Namespace },
    { title: "Status", cell: standing },
    {
      title: "Running",
      class: "number",
      cell: (queue) => `${number(queue.Running)} of ${number(queue.MaxRunning)}`,
    },
    { title: "Waiting", class: "number", cell: (queue) => number(queue.Waiting) },
    { title: "Description", class: "wide wrap", cell: (queue) => queue.Description },
  ];
  const create = h(Action, {
    label: "New queue",
    class: "primary",
    needs: { namespace: "submit-job", in: home },
    confirm: {
      title: `A new queue in ${home}`,
      label: "Create",
      body: [
        h(Field, { label: "Name", name: "name", required: true }),
        settings({ MaxRunning: 1, Description: "" }),
      ],
    },
    run: (values) => save(values.name, home, values).then(() => navigate(queuePage(values.name, home))),
  });
  const empty = h(
    Empty,
    { title: "No queues", icon: "list" },
    "A queue starts batch jobs by priority, a few at a time.",
  );
  return h(
    Page,
    { title: "Queues", actions: create },
    h(Card, h(PagedTable, { path: "/v1/queues", params: { namespace }, columns, href, empty })),
  );
}

/** @param {{ queue: any }} props */
function Actions({ queue }) {
  const { Name: name, Namespace: namespace } = queue;
  const [path, needs] = [url`/v1/queue/${name}`, { namespace: "submit-job", in: namespace }];
  return [
    h(Action, {
      label: queue.Paused ? "Resume" : "Pause",
      needs,
      run: () => put(path, { Paused: !queue.Paused }, { namespace }),
    }),
    h(Action, {
      label: "Edit",
      needs,
      confirm: { title: `Change ${name}`, label: "Save", body: settings(queue) },
      run: (values) => save(name, namespace, values),
    }),
    h(Action, {
      label: "Delete",
      class: "danger",
      needs,
      unavailable: queue.Running + queue.Waiting > 0 && "It still has jobs.",
      confirm: { title: `Delete ${name}?` },
      run: () => leaveAfter(() => remove(path, { namespace }), "/ui/queues"),
    }),
  ];
}

/** @param {{ name: string, namespace: string }} props */
function Line({ name, namespace }) {
  const href = (/** @type {any} */ hold) => jobPage(hold.JobID, namespace);
  const columns = [
    {
      title: "Position",
      cell: (hold) => (hold.Position ? number(hold.Position) : h(Status, { value: "started", tone: "good" })),
    },
    { title: "Job", class: "wrap", cell: (hold) => h("a", { href: href(hold) }, hold.JobID) },
    { title: "Priority", class: "number", cell: (hold) => hold.Priority },
    { title: "Submitted", class: "wide", cell: (hold) => h(Time, { at: hold.CreateTime }) },
  ];
  const table = { path: url`/v1/queue/${name}/jobs`, params: { namespace }, columns, href };
  return loaded(useQuery(url`/v1/queue/${name}`, { namespace }), (queue) =>
    h(
      Page,
      {
        title: name,
        crumbs: [{ label: "Queues", href: "/ui/queues" }],
        badges: standing(queue),
        summary: queue.Description,
        actions: h(Actions, { queue }),
      },
      h(
        "div.stats",
        h(Stat, { label: "Running", value: `${number(queue.Running)} of ${number(queue.MaxRunning)}` }),
        h(Stat, { label: "Waiting", value: number(queue.Waiting) }),
      ),
      h(Card, h(PagedTable, { ...table, empty: h(Empty, { title: "No jobs", icon: "list" }) })),
    ),
  );
}

/** @param {{ name: string }} props */
export default function Queues(props) {
  const chosen = useNamespace();
  const [name, namespace] = splitNamespace(props.name, chosen);
  return name ? h(Line, { name, namespace }) : h(List, { namespace: chosen });
}
