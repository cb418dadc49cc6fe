// Why allocations found no node.
import { plural } from "../lib/format.js";
import { h } from "../lib/view.js";
import { Notice } from "./layout.js";

/**
 * @param {any} metric an AllocMetric
 * @returns {string[]}
 */
export function causesOf(metric) {
  /** @type {(counts: Record<string, number>, say: (name: string, nodes: string) => string) => string[]} */
  const each = (counts, say) =>
    Object.entries(counts ?? {}).map(([name, count]) => say(name, plural(count, "node")));
  const empty = Object.keys(metric.NodesAvailable ?? {}).filter((name) => !metric.NodesAvailable[name]);
  const causes = [
    ...(metric.NodesEvaluated ? [] : ["No node in its pool and datacenters is ready and eligible."]),
    ...empty.map((name) => `The datacenter ${name} has no available node.`),
    ...each(metric.ConstraintFiltered, (name, nodes) => `${nodes} ruled out by ${name}.`),
    ...each(metric.ClassFiltered, (name, nodes) => `${nodes} of the class ${name} ruled out.`),
    ...each(metric.DimensionExhausted, (name, nodes) => `Exhausted on ${nodes}: ${name}.`),
    ...(metric.QuotaExhausted ?? []).map((limit) => `Over its quota: ${limit}.`),
  ];
  return metric.NodesEvaluated || !metric.QuotaExhausted?.length ? causes : causes.slice(1);
}

/** @param {{ failures?: Record<string, any> }} props an evaluation's or a plan's FailedTGAllocs */
export const PlacementFailures = ({ failures }) =>
  Object.entries(failures ?? {}).map(([group, metric]) =>
    h(
      Notice,
      { tone: "warn" },
      h("strong", `${plural(metric.CoalescedFailures + 1, "allocation")} of ${group} cannot be placed`),
      h("ul", ...causesOf(metric).map((cause) => h("li", cause))),
    ),
  );
