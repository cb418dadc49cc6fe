// The first page: health, capacity, what needs attention, and what happened last.
import { load } from "../lib/assets.js";
import { megabytes, megahertz, number, plural } from "../lib/format.js";
import { allocPage, deploymentPage, jobPage, nodePage } from "../lib/links.js";
import { useQuery } from "../lib/live.js";
import { may } from "../lib/rights.js";
import { useNamespace } from "../lib/session.js";
import { h } from "../lib/view.js";
import { Icon } from "../parts/icon.js";
import { allocParts } from "../parts/job_table.js";
import { Card, Empty, Guard, loaded, Notice, Page, Stat } from "../parts/layout.js";
import { causesOf } from "../parts/placement.js";
import { Breakdown, Meter, Status, Time } from "../parts/values.js";
import { Picture } from "./topology.js";

await load("styles/overview.css");

/** @typedef {import("../lib/live.js").Query} Query */

const RECENT_EVENTS = 6;
const [MOST_DETAILED_NODES, MOST_TILES] = [12, 300];
const READ_NODES = { node: "read" };

/** @param {any} problem */
const toJob = (problem) => jobPage(problem.Name, problem.Namespace);

/** By the kind of problem: what it is called, its tone, and where it is dealt with. */
const PROBLEMS = {
  blocked: ["blocked", "warn", toJob],
  failed: ["failed", "bad", (problem) => allocPage(problem.ID)],
  restarting: ["restarting", "warn", (problem) => allocPage(problem.ID)],
  deployment: ["deployment halted", "bad", (problem) => deploymentPage(problem.ID)],
  promotion: ["needs promotion", "warn", toJob],
  down: ["down", "bad", (problem) => nodePage(problem.ID)],
  disconnected: ["disconnected", "warn", (problem) => nodePage(problem.ID)],
  driver: ["unhealthy driver", "warn", (problem) => nodePage(problem.ID)],
};

/** By the topic of an event. */
const SUBJECTS = {
  Job: { icon: "job", page: (event) => jobPage(event.Key, event.Namespace) },
  Deployment: { icon: "deployment", page: (event) => deploymentPage(event.Key) },
  Allocation: { icon: "allocation", page: (event) => allocPage(event.Key) },
  Node: { icon: "node", page: (event) => nodePage(event.Key) },
};

/** @param {Record<string, number> | null} counts */
const partsOf = (counts) =>
  Object.entries(counts ?? {})
    .map(([label, count]) => ({ label, count }))
    .sort((a, b) => b.count - a.count);

/** @param {{ label: string, href: string, value?: number, parts?: object[] }} props */
const Count = ({ label, href, value, parts = [] }) =>
  h(
    Stat,
    { label, href, value: value === undefined ? "–" : number(value) },
    h(Breakdown, { parts, legend: true }),
  );

function Servers() {
  const gossip = useQuery(may(READ_NODES) && "/v1/agent/members", {}, { every: 5000 }).data;
  const members = gossip?.Members.filter(
    (each) => each.Tags.region === gossip.ServerRegion && each.Status !== "left",
  );
  /** @type {Record<string, number>} */
  const counts = {};
  for (const { Status: status } of members ?? []) counts[status] = (counts[status] ?? 0) + 1;
  return h(Count, { label: "Servers", href: "/ui/servers", value: members?.length, parts: partsOf(counts) });
}

/** @param {{ nodes: any }} props */
function Capacity({ nodes }) {
  const { Capacity: total, Used: used, Total: count, ByDatacenter, Draining, Ineligible } = nodes;
  const isDetailed = count <= MOST_DETAILED_NODES;
  const drawn = useQuery("/v1/browse/nodes", { allocs: isDetailed, per_page: MOST_TILES }).data;
  const notes = [
    `${plural(count, "node")} in ${plural(Object.keys(ByDatacenter ?? {}).length, "datacenter")}`,
    Draining > 0 && `${number(Draining)} draining`,
    Ineligible > 0 && `${number(Ineligible)} ineligible`,
  ];
  return h(
    Card,
    {
      title: "Allocated capacity",
      actions: [
        h("span.muted", notes.filter(Boolean).join(" · ")),
        h("a", { href: "/ui/topology" }, "Topology"),
      ],
    },
    h(
      "div.capacity",
      h(Meter, { label: "CPU", used: used.CPU, total: total.CPU, format: megahertz }),
      h(Meter, { label: "Memory", used: used.MemoryMB, total: total.MemoryMB, format: megabytes }),
      h(Meter, { label: "Disk", used: used.DiskMB, total: total.DiskMB, format: megabytes }),
    ),
    drawn?.length > 0 && h(Picture, { nodes: drawn, isDetailed, totals: nodes }),
  );
}

/** @param {{ problems: any[] }} props */
function Problems({ problems }) {
  if (problems.length === 0)
    return h(Empty, { title: "All is well", icon: "check" }, "Nothing is failing or blocked.");
  return h(
    "div.feed.flush",
    problems.map((problem) => {
      const [value, tone, page] = PROBLEMS[problem.Kind] ?? [problem.Kind, "warn", toJob];
      return h(
        "a",
        { key: problem.Kind + problem.ID, href: page(problem) },
        h(
          "div",
          h("div.row", h("strong", problem.Name), h(Status, { value, tone })),
          h(
            "p.muted",
            [problem.Message, ...Object.values(problem.FailedTGAllocs ?? {}).flatMap(causesOf)].join(" "),
          ),
        ),
        h(Time, { at: problem.Time }),
      );
    }),
  );
}

/** @param {{ namespace: string }} props */
function Events({ namespace }) {
  /** @param {any} event */
  const entry = (event) =>
    h(
      "a",
      { key: event.Topic + event.Key, href: event.Status !== "removed" && SUBJECTS[event.Topic].page(event) },
      h(Icon, { name: SUBJECTS[event.Topic].icon }),
      h("div.clip", { title: event.Message }, h("strong", event.Name), h("span.muted", ` ${event.Message}`)),
      h(Status, { value: event.Status }),
      h(Time, { at: event.Time }),
    );
  return loaded(useQuery("/v1/browse/events", { namespace, per_page: RECENT_EVENTS }), (events) =>
    events?.length
      ? h("div.feed.flush", events.map(entry))
      : h(Empty, { title: "Nothing has happened lately", icon: "clock" }),
  );
}

export default function Overview() {
  const namespace = useNamespace();
  const readJobs = { namespace: "read-job", in: namespace };
  const jobQuery = useQuery(may(readJobs) && "/v1/totals/jobs", { namespace });
  const nodes = useQuery(may(READ_NODES) && "/v1/totals/nodes").data;
  const leader = useQuery("/v1/status/leader", { stale: true }, { every: 5000 }).data;
  const jobs = jobQuery.data;
  const problems = h(Problems, { problems: [...(nodes?.Problems ?? []), ...(jobs?.Problems ?? [])] });
  const allocs = jobs && allocParts(jobs.Allocations);
  return h(
    Page,
    { title: "Overview" },
    leader === "" &&
      h(Notice, { tone: "bad" }, "The servers have no leader. Tasks keep running, but nothing can change."),
    h(
      "div.stats",
      h(Servers),
      h(Count, { label: "Nodes", href: "/ui/clients", value: nodes?.Total, parts: partsOf(nodes?.ByStatus) }),
      h(Count, { label: "Jobs", href: "/ui/jobs", value: jobs?.Total, parts: partsOf(jobs?.ByStatus) }),
      h(Count, {
        label: "Allocations",
        href: "/ui/allocations",
        value: allocs?.reduce((sum, part) => sum + part.count, 0),
        parts: allocs,
      }),
    ),
    h(
      "div.columns.even",
      h(
        Card,
        { title: "Needs attention" },
        nodes && !may(readJobs)
          ? problems
          : h(
              Guard,
              { needs: readJobs },
              loaded(jobQuery, () => problems),
            ),
      ),
      h(Card, { title: "Recent events" }, h(Guard, { needs: readJobs }, h(Events, { namespace }))),
    ),
    nodes && h(Capacity, { nodes }),
  );
}
