// A picture of the nodes: each with its allocations to scale, or for a large cluster as a tile of its load.
import { load } from "../lib/assets.js";
import { megabytes, megahertz, percent, plural } from "../lib/format.js";
import { allocPage, nodePage } from "../lib/links.js";
import { useQuery } from "../lib/live.js";
import { useParam } from "../lib/router.js";
import { h } from "../lib/view.js";
import { Card, loaded, Page } from "../parts/layout.js";
import { Paged } from "../parts/table.js";
import { Meter, Status, toneOf } from "../parts/values.js";
import { AMOUNTS, restriction, useNodeFilters } from "./node/shared.js";

await Promise.all([load("styles/details.css"), load("styles/topology.css")]);

const [CARDS_PER_PAGE, TILES_PER_PAGE] = [60, 1000];
const [HUES, JOBS_IN_LEGEND] = [10, 16];
const DRAWN = AMOUNTS.slice(0, 2);

/** @param {any} alloc */
const jobOf = (alloc) => `${alloc.JobID}@${alloc.Namespace}`;

/** @param {any} node */
const standing = (node) => (node.Status === "ready" ? restriction(node) || "ready" : node.Status);

/**
 * The jobs of some nodes, with the one that holds most memory first. Hues go by name, so growth changes none.
 * @param {any[]} nodes
 * @returns {Map<string, { name: string, count: number, memory: number, hue: string }>}
 */
function jobsOn(nodes) {
  const jobs = new Map();
  for (const alloc of nodes.flatMap((node) => node.Allocs ?? [])) {
    const job = jobs.get(jobOf(alloc)) ?? { name: alloc.JobID, count: 0, memory: 0 };
    jobs.set(jobOf(alloc), { ...job, count: job.count + 1, memory: job.memory + alloc.Used.MemoryMB });
  }
  for (const [at, key] of [...jobs.keys()].sort().entries()) jobs.get(key).hue = `hue-${at % HUES}`;
  return new Map([...jobs].sort(([, a], [, b]) => b.memory - a.memory));
}

/** @param {{ node: any, jobs: ReturnType<typeof jobsOn>, picked: string }} props */
function NodeCard({ node, jobs, picked }) {
  /** @type {any[]} */
  const allocs = (node.Allocs ?? []).toSorted((a, b) => a.Name.localeCompare(b.Name));
  const rows = DRAWN.map(([field, label]) => {
    /** @param {number} amount */
    const style = (amount) => ({ width: `${(100 * amount) / (node.Capacity[field] || 1)}%` });
    const hidden = node.Used[field] - allocs.reduce((sum, alloc) => sum + alloc.Used[field], 0);
    const blocks = allocs.map((alloc) =>
      h("a", {
        key: alloc.ID,
        href: allocPage(alloc.ID),
        // The node's own page lists them, so the keyboard need not pass through each.
        tabindex: -1,
        class: [
          jobs.get(jobOf(alloc))?.hue,
          alloc.ClientStatus !== "running" && "waiting",
          picked && picked !== jobOf(alloc) && "dimmed",
        ]
          .filter(Boolean)
          .join(" "),
        style: style(alloc.Used[field]),
        title: `${alloc.Name}, ${alloc.ClientStatus}: ${megahertz(alloc.Used.CPU)}, ${megabytes(alloc.Used.MemoryMB)}`,
      }),
    );
    return [
      h("span.muted", label),
      h(
        "div.blocks",
        blocks,
        hidden > 0 && h("span", { style: style(hidden), title: "Allocations that you may not read" }),
      ),
      h("span.number", percent(node.Used[field], node.Capacity[field])),
    ];
  });
  return h(
    "article.node-card",
    { class: node.Status === "down" && "dimmed" },
    h(
      "header",
      h("a.clip", { href: nodePage(node.ID) }, node.Name),
      standing(node) === "ready"
        ? h("span.muted", plural(node.Allocations, "alloc"))
        : h(Status, { value: standing(node) }),
    ),
    rows,
    h(
      "small.muted",
      [node.NodeClass, ...DRAWN.map(([field, , format]) => format(node.Capacity[field]))]
        .filter(Boolean)
        .join(" · "),
    ),
  );
}

/** @param {any} node */
function tile(node) {
  const shares = DRAWN.map(([field]) => node.Used[field] / (node.Capacity[field] || 1));
  const use = DRAWN.map(([, label], at) => `${label} ${percent(shares[at], 1)}`).join(", ");
  const isReady = standing(node) === "ready";
  return h("a", {
    key: node.ID,
    href: nodePage(node.ID),
    tabindex: -1,
    class: isReady ? "load" : toneOf(standing(node)),
    style: { "--load": percent(Math.min(1, Math.max(...shares)), 1) },
    title: `${node.Name}, ${standing(node)}: ${use}, ${plural(node.Allocations, "allocation")}`,
  });
}

function TileLegend() {
  const scale = [0, 25, 50, 75, 100].map((share) => h("i.load", { style: { "--load": `${share}%` } }));
  return h(
    "div.row.tile-legend.muted",
    h("div.row", "Empty", h("span.tiles", scale), "Full"),
    h("div.row", h("span.tiles", h("i.warn")), "Draining, ineligible or disconnected"),
    h("div.row", h("span.tiles", h("i.bad")), "Down"),
  );
}

/** @param {{ nodes: any[], isDetailed: boolean, totals: any }} props */
export function Picture({ nodes, isDetailed, totals }) {
  const [picked, pick] = useParam("job");
  const jobs = jobsOn(nodes);
  const chips = [...jobs]
    .filter(([key], at) => at < JOBS_IN_LEGEND || key === picked)
    .map(([key, job]) =>
      h(
        "button.small.chip",
        {
          key,
          class: job.hue,
          title: key,
          "aria-pressed": key === picked,
          onclick: () => pick(key === picked ? "" : key),
        },
        job.name,
        h("span.muted", job.count),
      ),
    );
  const datacenters = [...new Set(nodes.map((node) => node.Datacenter))].sort().map((name) => {
    const own = nodes.filter((node) => node.Datacenter === name);
    const total = totals.ByDatacenter?.[name] ?? own.length;
    return h(
      "section.datacenter",
      { key: name },
      h("h3", name, " ", h("span.muted", own.length < total && `${own.length} of `, plural(total, "node"))),
      isDetailed
        ? h(
            "div.node-cards",
            own.map((node) =>
              h(NodeCard, { key: node.ID, node, jobs, picked: jobs.has(picked) ? picked : "" }),
            ),
          )
        : h("div.tiles", own.map(tile)),
    );
  });
  return [
    isDetailed
      ? chips.length > 0 && h("div.row", { role: "group", "aria-label": "Highlight a job" }, chips)
      : h(TileLegend),
    datacenters,
  ];
}

/** @param {{ totals: any }} props */
function Cluster({ totals }) {
  const { params, controls, empty } = useNodeFilters(totals);
  const [view, setView] = useParam("view", totals.Total > 2 * CARDS_PER_PAGE ? "load" : "allocations");
  const isDetailed = view !== "load";
  const views = ["Allocations", "Load"].map((label) =>
    h(
      "button",
      { "aria-pressed": label.toLowerCase() === view, onclick: () => setView(label.toLowerCase()) },
      label,
    ),
  );
  const meters = AMOUNTS.map(([field, label, format]) =>
    h(Meter, { label, format, used: totals.Used[field], total: totals.Capacity[field] }),
  );
  return h(
    Page,
    { title: "Topology", actions: h("div.segments", { role: "group", "aria-label": "View" }, views) },
    h(Card, h("div.meters", meters)),
    h(
      "section.card",
      h("header.filters", controls),
      h(Paged, {
        key: view,
        path: "/v1/browse/nodes",
        params: { ...params, allocs: isDetailed || undefined },
        perPage: isDetailed ? CARDS_PER_PAGE : TILES_PER_PAGE,
        show: (nodes) => (nodes.length > 0 ? h(Picture, { nodes, isDetailed, totals }) : empty),
      }),
    ),
  );
}

export default function Topology() {
  return loaded(useQuery("/v1/totals/nodes"), (totals) => h(Cluster, { totals }));
}
