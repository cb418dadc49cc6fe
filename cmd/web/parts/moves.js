// Moves with no dip, and the buttons that start and cancel rebalances.
import { put, remove } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { allocPage, jobPage, nodePage } from "../lib/links.js";
import { h } from "../lib/view.js";
import { Action } from "./controls.js";
import { ask, toast } from "./dialog.js";
import { Empty, Notice } from "./layout.js";
import { PagedTable, Table } from "./table.js";
import { Id, Status, Time } from "./values.js";

/** @type {(id: string, name: string) => import("../lib/view.js").View} */
const nodeLink = (id, name) => (id ? h("a", { href: nodePage(id) }, name) : h("span.muted", "–"));

const COLUMNS = [
  {
    title: "Copy",
    cell: (move) => h("a", { href: jobPage(move.JobID, move.Namespace, "moves") }, move.Name),
  },
  { title: "Status", cell: (move) => h(Status, { value: move.Status }) },
  { title: "For", class: "wide", cell: (move) => move.Cause.replace("-", " ") },
  { title: "From", cell: (move) => nodeLink(move.FromNodeID, move.FromNodeName) },
  { title: "To", cell: (move) => nodeLink(move.ToNodeID, move.ToNodeName) },
  { title: "Old", class: "wide", cell: (move) => h(Id, { id: move.AllocID, page: allocPage }) },
  { title: "New", class: "wide", cell: (move) => h(Id, { id: move.ReplacementID, page: allocPage }) },
  { title: "Note", class: "wrap", cell: (move) => sentence(move.StatusDescription) },
  { title: "Changed", class: "wide", cell: (move) => h(Time, { at: move.ModifyTime }) },
];

/** @param {{ params: Record<string, any> }} props */
export function MoveTable({ params }) {
  const empty = h(
    Empty,
    { title: "No moves", icon: "move" },
    "Those of rebalances, and of drains that overlap, appear here.",
  );
  return h(PagedTable, { path: "/v1/moves", params, columns: COLUMNS, empty });
}

const PLANNED = [
  { title: "Copy", cell: (move) => move.Name || "(not readable)" },
  { title: "From", cell: (move) => move.FromNodeName },
  { title: "To", cell: (move) => move.ToNodeName },
];

const OBSTACLES = [
  {
    title: "Left as it is",
    cell: (each) => [each.NodeName, each.JobID, each.TaskGroup].filter(Boolean).join(" / "),
  },
  { title: "Why", class: "wrap", cell: (each) => sentence(each.Reason) },
];

/**
 * Shows a dry run, and then offers the real one.
 * @param {{ label: string, path: string, params?: Record<string, any>, needs: import("../lib/rights.js").Needs }} props
 */
export function Rebalance({ label, path, params, needs }) {
  const preview = async () => {
    const {
      Moves: moves,
      Obstacles: obstacles,
      Truncated: isCut,
    } = await put(path, { DryRun: true }, params);
    if (!moves?.length && !obstacles?.length) return toast("There is nothing to move.");
    ask({
      title: moves?.length ? `${label}?` : "There is nothing to move",
      label: moves?.length ? "Start the moves" : "Close",
      body: [
        moves?.length > 0 && [
          h("p", "Each copy runs until its replacement is healthy."),
          h(Table, { columns: PLANNED, rows: moves, perPage: 8 }),
        ],
        obstacles?.length > 0 && h(Table, { columns: OBSTACLES, rows: obstacles, perPage: 5 }),
        isCut && h(Notice, "It stopped at a limit, so another run may find more."),
      ],
      run: () => moves?.length && put(path, {}, params),
    });
  };
  return [
    h(Action, { label, needs, run: preview }),
    h(Action, {
      label: "Cancel rebalance",
      needs,
      confirm: {
        title: "Cancel the moves that are left?",
        body: "Their replacements stop, and the old copies stay.",
      },
      run: () => remove(path, params),
      done: "No moves are left.",
    }),
  ];
}
