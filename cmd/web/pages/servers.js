// The servers of all regions, as gossip knows them, and this region's Raft peers.
import { put, remove } from "../lib/api.js";
import { number, plural } from "../lib/format.js";
import { useQuery } from "../lib/live.js";
import { url } from "../lib/router.js";
import { h } from "../lib/view.js";
import { Action } from "../parts/controls.js";
import { Card, Empty, Facts, Guard, loaded, Notice, Page } from "../parts/layout.js";
import { AgentLog } from "../parts/log_view.js";
import { Pairs } from "../parts/pairs.js";
import { Table } from "../parts/table.js";
import { ThisAgent } from "../parts/this_agent.js";
import { Id, Status, Tag, Time } from "../parts/values.js";

const POLLING = { every: 3000 };

/** @param {string} name */
const serverPage = (name) => url`/ui/servers/${name}`;

/** @param {any} member */
const rpcAddress = ({ Addr, Tags }) => {
  const host = Tags.rpc_addr ?? Addr;
  return `${host.includes(":") ? `[${host}]` : host}:${Tags.port}`;
};

/** @param {{ member: any, leader?: string }} props */
const MemberStatus = ({ member, leader }) =>
  h(
    "div.row",
    h(Status, { value: member.Status }),
    rpcAddress(member) === leader && h(Tag, { tone: "busy" }, "leader"),
  );

/** @param {{ member: any, class?: string }} props */
const ForceLeave = ({ member, class: size = "" }) =>
  member.Status === "failed" &&
  h(Action, {
    label: "Force to leave",
    class: `danger ${size}`,
    needs: { agent: "write" },
    confirm: {
      title: `Force ${member.Name} to leave?`,
      body: "The others stop trying to reach it, and it is taken out of Raft.",
    },
    run: () => put("/v1/agent/force-leave", undefined, { node: member.Name }),
    done: `${member.Name} has left.`,
  });

/** @param {any[]} peers */
function haveQuorum(peers) {
  const voters = peers.filter((peer) => peer.Voter);
  return voters.filter((peer) => peer.Healthy).length > voters.length / 2;
}

/**
 * @param {any} peer
 * @param {any[]} peers all of them
 */
function peerActions(peer, peers) {
  const isNeeded = peer.Voter && peer.Healthy && !haveQuorum(peers.filter((each) => each !== peer));
  const terms = {
    class: "small",
    needs: { management: true },
    unavailable: peer.Leader && "It is the leader.",
  };
  return h(
    "div.row.end.peer-actions",
    h(Action, {
      ...terms,
      label: "Make leader",
      unavailable:
        terms.unavailable || (!peer.Voter && "It has no vote.") || (!peer.Healthy && "It is unhealthy."),
      confirm: {
        title: `Hand leadership to ${peer.Name}?`,
        body: "Writes wait for a moment while it takes over.",
      },
      run: () => put("/v1/operator/raft/transfer-leadership", undefined, { id: peer.ID }),
      done: `${peer.Name} leads.`,
    }),
    h(Action, {
      ...terms,
      label: "Remove",
      class: "small danger",
      unavailable: terms.unavailable || (isNeeded && "Without it, too few healthy voters would be left."),
      confirm: {
        title: `Remove ${peer.Name} from Raft?`,
        body: "This is for a server that is gone. One that is alive is added again.",
      },
      run: () => remove("/v1/operator/raft/peer", { id: peer.ID }),
      done: `${peer.Name} is removed.`,
    }),
  );
}

const PEER_COLUMNS = [
  {
    title: "Server",
    cell: (peer) => (peer.Name ? h("a", { href: serverPage(peer.Name) }, peer.Name) : peer.Address),
  },
  { title: "ID", class: "wide", cell: (peer) => h(Id, { id: peer.ID }) },
  {
    title: "Role",
    class: "wide",
    cell: (peer) => (peer.Leader ? h(Tag, { tone: "busy" }, "leader") : peer.Voter ? "voter" : "no vote"),
  },
  { title: "Health", cell: (peer) => h(Status, { value: peer.Healthy ? "healthy" : "unhealthy" }) },
  { title: "Since", class: "wide", cell: (peer) => h(Time, { at: peer.StableSince }) },
  {
    title: "Last contact",
    class: "number wide",
    cell: ({ Leader, LastContact }) =>
      Leader ? "–" : LastContact.startsWith("-") ? "never" : LastContact.replace(/\.\d+/, ""),
  },
  { title: "Index", class: "number wide", cell: (peer) => number(peer.LastIndex) },
];

function Raft() {
  const query = useQuery("/v1/operator/autopilot/health", {}, POLLING);
  // The report of a cluster that is not healthy comes with the status 429.
  const isReport = query.error?.status === 429 && query.error.message.startsWith("{");
  return loaded(isReport ? { data: JSON.parse(query.error?.message ?? "") } : query, (health) => {
    const spare = health.FailureTolerance;
    const verdict =
      spare > 0
        ? `The cluster can lose ${plural(spare, "server")} and carry on.`
        : "The cluster stops if it loses a healthy voter.";
    const rows = health.Servers.toSorted((a, b) => a.Name.localeCompare(b.Name));
    const actions = { title: "", class: "number", cell: (peer) => peerActions(peer, rows) };
    return [
      h(
        Notice,
        { tone: health.Healthy ? "good" : "warn" },
        health.Healthy ? "Every peer is healthy. " : "A peer is unhealthy. ",
        verdict,
      ),
      h(Table, { rows, columns: [...PEER_COLUMNS, actions] }),
    ];
  });
}

/** @param {{ members: any[], leader?: string }} props */
function Servers({ members, leader }) {
  const columns = [
    { title: "Name", cell: (member) => h("a", { href: serverPage(member.Name) }, member.Name) },
    { title: "Status", cell: (member) => h(MemberStatus, { member, leader }) },
    { title: "Address", class: "wide", cell: (member) => h("span.mono", rpcAddress(member)) },
    { title: "Region", class: "wide", cell: (member) => member.Tags.region },
    { title: "Datacenter", class: "wide", cell: (member) => member.Tags.dc },
    { title: "Version", class: "wide", cell: (member) => member.Tags.build },
    members.some((member) => member.Status === "failed") && {
      title: "",
      class: "number",
      cell: (member) => h(ForceLeave, { member, class: "small" }),
    },
  ];
  const rows = members.toSorted((a, b) =>
    `${a.Tags.region} ${a.Name}`.localeCompare(`${b.Tags.region} ${b.Name}`),
  );
  return h(
    Page,
    { title: "Servers" },
    leader === "" &&
      h(Notice, { tone: "bad" }, "This region has no leader. Tasks keep running, but nothing can change."),
    h(Card, { title: "Members" }, h(Table, { rows, columns, href: (member) => serverPage(member.Name) })),
    h(Card, { title: "Raft peers" }, h(Guard, { needs: { operator: "read" } }, h(Raft))),
    h(Card, { title: "This agent" }, h(Guard, { needs: { agent: "read" } }, h(ThisAgent))),
  );
}

/** @param {{ member: any, leader?: string, tab: string }} props */
function Server({ member, leader, tab }) {
  const { Name, Tags } = member;
  const items = {
    RPC: h("span.mono", rpcAddress(member)),
    "Gossip port": member.Port,
    Region: Tags.region,
    Datacenter: Tags.dc,
    Version: Tags.build,
  };
  return h(
    Page,
    {
      title: Name,
      crumbs: [{ label: "Servers", href: "/ui/servers" }],
      badges: h(MemberStatus, { member, leader }),
      actions: h(ForceLeave, { member }),
      tabs: [
        { label: "Overview", href: serverPage(Name), current: tab !== "monitor" },
        { label: "Agent log", href: `${serverPage(Name)}/monitor`, current: tab === "monitor" },
      ],
    },
    tab === "monitor"
      ? h(
          Guard,
          { needs: { agent: "read" } },
          h(AgentLog, { target: { server_id: Name, region: Tags.region } }),
        )
      : [h(Card, h(Facts, { items })), h(Card, { title: "Tags" }, h(Pairs, { map: Tags }))],
  );
}

/** @param {{ name: string, tab: string }} props */
export default function ServersPage({ name, tab }) {
  const leader = useQuery("/v1/status/leader", { stale: true }, POLLING).data;
  return loaded(useQuery("/v1/agent/members", {}, POLLING), ({ Members: members }) => {
    if (!name) return h(Servers, { members, leader });
    const member = members.find((/** @type {any} */ each) => each.Name === name);
    return member
      ? h(Server, { member, leader, tab })
      : h(Empty, { title: `There is no server “${name}”`, icon: "server" });
  });
}
