// What the pages about nodes share.
import { megabytes, megahertz } from "../../lib/format.js";
import { url, useParam } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Choice, Search } from "../../parts/controls.js";
import { Empty } from "../../parts/layout.js";
import { Status, Tag } from "../../parts/values.js";

const STATUSES = ["ready", "draining", "ineligible", "initializing", "disconnected", "down"];

/** The amounts that a node gives out: the field of each, its label and its format. */
export const AMOUNTS = /** @type {const} */ ([
  ["CPU", "CPU", megahertz],
  ["MemoryMB", "Memory", megabytes],
  ["DiskMB", "Disk", megabytes],
]);

/** @param {string} name */
export const poolPage = (name) => url`/ui/clients/pools/${name}`;

/**
 * What keeps new allocations from a node that is up, if anything does.
 * @param {any} node
 */
export const restriction = (node) =>
  node.Status !== "down" &&
  (node.Drain ? "draining" : node.SchedulingEligibility === "ineligible" && "ineligible");

/** @param {{ node: any }} props */
export const NodeStatus = ({ node }) =>
  h(
    "div.row",
    h(Status, { value: node.Status }),
    restriction(node) && h(Tag, { tone: "warn" }, restriction(node)),
  );

/**
 * The controls that narrow a list of nodes, and the parameters of /v1/browse/nodes that they give.
 * @param {any} totals the NodeTotals, which say what there is to choose from
 */
export function useNodeFilters(totals) {
  const names = ["search", "status", "datacenter", "pool", "class"];
  const params = Object.fromEntries(names.map((name) => [name, useParam(name)[0]]));
  /** @type {(label: string, param: string, counts: object | undefined, fewest: number) => any} */
  const choice = (label, param, counts, fewest) => {
    const options = Object.keys(counts ?? {}).sort();
    return (options.length >= fewest || params[param]) && h(Choice, { label, param, options });
  };
  const controls = [
    h(Search, { label: "Search by name, address or ID" }),
    h(
      "div.row",
      h(Choice, { label: "Status", param: "status", options: STATUSES }),
      choice("Datacenter", "datacenter", totals?.ByDatacenter, 2),
      choice("Pool", "pool", totals?.ByPool, 2),
      choice("Class", "class", totals?.ByClass, 1),
    ),
  ];
  const empty = Object.values(params).some(Boolean)
    ? h(Empty, { title: "No node matches" }, "Try another search, or fewer filters.")
    : h(
        Empty,
        { title: "No nodes", icon: "node" },
        "Start an agent with ",
        h("code", "drover agent -client"),
        ".",
      );
  return { params, controls, empty };
}
