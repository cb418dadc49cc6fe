import { bytes, duration, megahertz, plural, toDate } from "../../lib/format.js";
import { useQuery } from "../../lib/live.js";
import { h } from "../../lib/view.js";
import { Chart, SAMPLING } from "../../parts/chart.js";
import { Card, Empty, Facts, Notice } from "../../parts/layout.js";
import { sortedEntries } from "../../parts/pairs.js";
import { Table } from "../../parts/table.js";
import { Meter, Status, Tag, Time } from "../../parts/values.js";
import { pluginPage } from "../storage/shared.js";
import { AMOUNTS, poolPage } from "./shared.js";

/** @param {{ node: any, left?: number }} props */
function Drain({ node, left }) {
  const { DrainStrategy: drain, LastDrain: last } = node;
  const reason = last?.Meta?.message && ` Reason: ${last.Meta.message}`;
  if (drain) {
    return h(
      Notice,
      { tone: "warn" },
      ["Draining began ", h(Time, { at: drain.StartedAt }), "."],
      left !== undefined && ` ${plural(left, "allocation")} left.`,
      toDate(drain.ForceDeadline)
        ? [" The deadline is ", h(Time, { at: drain.ForceDeadline }), "."]
        : " It has no deadline.",
      drain.IgnoreSystemJobs && " System jobs stay.",
      drain.Overlap && [" Replacements ", h("a", { href: `/ui/moves?node=${node.ID}` }, "start first"), "."],
      reason,
    );
  }
  const ended = last && [
    last.Status === "complete" ? "Its drain finished " : "Its drain was stopped ",
    h(Time, { at: last.UpdatedAt }),
  ];
  const isHeld = node.SchedulingEligibility === "ineligible";
  return (
    isHeld &&
    ended &&
    h(Notice, { tone: "idle" }, ended, ". It gets no allocations until it is marked eligible.", reason)
  );
}

/** @param {{ node: any, stats: any }} props */
function Summary({ node, stats }) {
  const attributes = node.Attributes ?? {};
  /** @param {...string} names */
  const joined = (...names) => names.flatMap((name) => attributes[name] ?? []).join(" ");
  const items = {
    Address: h("span.mono", node.HTTPAddr),
    Datacenter: node.Datacenter,
    Pool: h("a", { href: poolPage(node.NodePool) }, node.NodePool),
    Class: node.NodeClass,
    Version: attributes["drover.version"] ?? attributes["nomad.version"],
    System: joined("os.name", "os.version", "cpu.arch"),
    Cores: attributes["cpu.numcores"],
    Uptime: stats && duration(stats.Uptime * 1e9),
    "Status changed": h(Time, { at: node.StatusUpdatedAt * 1e9 }),
  };
  return h(Card, h(Facts, { items }));
}

/** @param {{ node: any, outline: any, stats: any }} props */
function Resources({ node, outline, stats }) {
  const at = stats?.Timestamp;
  const meters = AMOUNTS.map(([field, label, format]) =>
    h(Meter, { label, format, used: outline?.Used[field] ?? 0, total: outline?.Capacity[field] ?? 0 }),
  );
  const cpu = { value: stats?.CPUTicksConsumed, limit: node.NodeResources?.Cpu.CpuShares ?? 0 };
  const memory = { value: stats?.Memory?.Used, limit: stats?.Memory?.Total ?? 0 };
  return [
    h(
      Card,
      { title: outline ? `Reserved by ${plural(outline.Allocations, "allocation")}` : "Reserved" },
      h("div.meters", meters),
    ),
    stats &&
      h(
        "div.columns",
        h(Card, h(Chart, { label: "CPU in use", at, format: megahertz, ...cpu })),
        h(Card, h(Chart, { label: "Memory in use", at, format: bytes, tone: "good", ...memory })),
      ),
  ];
}

/** @param {any} info of a driver or a plugin */
const health = (info) =>
  h(Status, { value: info.Detected === false ? "not found" : info.Healthy ? "healthy" : "unhealthy" });

/** @param {{ node: any }} props */
function Drivers({ node }) {
  const rows = sortedEntries(node.Drivers).sort(([, a], [, b]) => b.Detected - a.Detected);
  /** @type {(entry: [string, any]) => string} */
  const details = ([name, { Attributes, HealthDescription }]) => {
    const version = Attributes?.[`driver.${name}.version`];
    return [version, HealthDescription !== "Healthy" && HealthDescription].filter(Boolean).join(" · ");
  };
  const columns = [
    { title: "Driver", cell: ([name]) => name },
    { title: "Status", cell: ([, info]) => health(info) },
    { title: "Details", class: "wrap", cell: (row) => h("span.muted", details(row)) },
  ];
  return h(
    Card,
    { title: "Drivers" },
    h(Table, { rows, columns, empty: h(Empty, { title: "No drivers", icon: "node" }) }),
  );
}

/** @param {{ node: any }} props */
function Equipment({ node }) {
  /** @type {(kind: string, plugins: any) => any[][]} */
  const plugins = (kind, map) =>
    sortedEntries(map).map(([id, info]) => [kind, h("a", { href: pluginPage(id) }, id), health(info)]);
  const rows = [
    ...(node.NodeResources?.Devices ?? []).map(({ Vendor, Type, Name, Instances }) => [
      "Device",
      `${Vendor}/${Type}/${Name}`,
      `${(Instances ?? []).filter((each) => each.Healthy).length} of ${Instances?.length ?? 0} healthy`,
    ]),
    ...plugins("CSI controller", node.CSIControllerPlugins),
    ...plugins("CSI node", node.CSINodePlugins),
    ...sortedEntries(node.HostNetworks).map(([name, each]) => [
      "Network",
      name,
      h("span.mono", each.CIDR || each.Interface),
    ]),
    ...sortedEntries(node.HostVolumes).map(([name, each]) => [
      "Host volume",
      name,
      [h("span.mono", each.Path), " ", each.ReadOnly && h(Tag, "read-only")],
    ]),
  ];
  const columns = ["Kind", "Name", "Details"].map((title, at) => ({
    title,
    class: at === 2 ? "wrap" : "",
    cell: (row) => row[at],
  }));
  return (
    rows.length > 0 &&
    h(Card, { title: "Devices, networks and volumes" }, h(Table, { rows, columns, perPage: 10 }))
  );
}

/** @param {{ node: any }} props */
function Events({ node }) {
  const columns = [
    { title: "When", cell: (event) => h(Time, { at: event.Timestamp }) },
    { title: "From", class: "wide", cell: (event) => event.Subsystem },
    {
      title: "Message",
      class: "wrap",
      cell: (event) => [event.Message, " ", h("span.muted", Object.values(event.Details ?? {}).join(", "))],
    },
  ];
  return h(Card, { title: "Events" }, h(Table, { rows: node.Events?.toReversed(), columns }));
}

/** @param {{ node: any }} props */
export function Overview({ node }) {
  const outline = useQuery("/v1/browse/nodes", { prefix: node.ID }).data?.[0];
  const stats = useQuery(node.Status === "ready" && "/v1/client/stats", { node_id: node.ID }, SAMPLING);
  return [
    h(Drain, { node, left: outline?.Allocations }),
    h(Summary, { node, stats: stats.data }),
    h(Resources, { node, outline, stats: stats.data }),
    stats.error && h(Notice, { tone: "warn" }, `It gives no measurements: ${stats.error.message}`),
    h("div.columns", h(Drivers, { node }), h(Events, { node })),
    h(Equipment, { node }),
  ];
}
