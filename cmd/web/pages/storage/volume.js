import { remove } from "../../lib/api.js";
import { bytes } from "../../lib/format.js";
import { allocPage, nodePage, splitNamespace } from "../../lib/links.js";
import { leaveAfter, useQuery } from "../../lib/live.js";
import { url, useParam } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action } from "../../parts/controls.js";
import { Card, Facts, loaded, Page } from "../../parts/layout.js";
import { Names, Pairs } from "../../parts/pairs.js";
import { Table } from "../../parts/table.js";
import { Id, Status, Time } from "../../parts/values.js";
import { csiState, healthOf, hostState, LISTS, pluginPage, Users } from "./shared.js";

const NO_USERS = "No allocation uses it";

/** @param {any} volume */
function commonFacts(volume) {
  const modes = volume.RequestedCapabilities?.map((each) => `${each.AccessMode}, ${each.AttachmentMode}`);
  return {
    Namespace: volume.Namespace,
    Capabilities: modes && h(Names, { names: modes }),
    Created: h(Time, { at: volume.CreateTime }),
  };
}

/** @type {(title: string, map: Record<string, string> | null) => any} */
const pairsCard = (title, map) => Object.keys(map ?? {}).length > 0 && h(Card, { title }, h(Pairs, { map }));

/** @param {{ volume: any }} props */
function HostVolume({ volume }) {
  const { ID: id, Name: name, Namespace: namespace } = volume;
  const isUsed = volume.Allocations?.some(
    (alloc) => !["complete", "failed", "lost"].includes(alloc.ClientStatus),
  );
  const actions = h(Action, {
    label: "Delete",
    class: "danger",
    needs: { namespace: "host-volume-delete", in: namespace },
    unavailable: isUsed && "An allocation uses it.",
    confirm: {
      title: `Delete the volume ${name}?`,
      body: "Its plugin removes it from the node, with all its data.",
    },
    run: () => leaveAfter(() => remove(url`/v1/volume/host/${id}`, { namespace }), LISTS.host.href),
    done: `${name} is deleted.`,
  });
  const items = {
    Node: h(Id, { id: volume.NodeID, page: nodePage }),
    Pool: volume.NodePool,
    Plugin: volume.PluginID,
    Capacity: volume.CapacityBytes > 0 && bytes(volume.CapacityBytes),
    ...commonFacts(volume),
    Path: volume.HostPath && h("span.mono", volume.HostPath),
  };
  return h(
    Page,
    { title: name, crumbs: [LISTS.host], badges: hostState(volume), summary: h("span.mono", id), actions },
    h(Card, h(Facts, { items })),
    h(Users, { allocs: volume.Allocations, none: NO_USERS }),
    pairsCard("Parameters", volume.Parameters),
  );
}

const CLAIM_COLUMNS = [
  { title: "Allocation", cell: (claim) => h(Id, { id: claim.AllocationID, page: allocPage }) },
  { title: "Node", cell: (claim) => h(Id, { id: claim.NodeID, page: nodePage }) },
  { title: "Mode", cell: (claim) => (claim.Mode === 1 ? "write" : "read") },
  {
    title: "State",
    cell: ({ State }) => h(Status, { value: State, tone: State === "attached" ? "good" : "busy" }),
  },
];

/** @param {{ volume: any }} props */
function CsiVolume({ volume }) {
  const { ID: id, Namespace: namespace } = volume;
  const needs = { namespace: "csi-write-volume", in: namespace };
  const terms = {
    class: "danger",
    unavailable: volume.Claims?.length > 0 && "An allocation has a claim on it.",
  };
  /** @param {string} path */
  const end = (path) => leaveAfter(() => remove(path, { namespace }), LISTS.csi.href);
  const actions = [
    h(Action, {
      ...terms,
      label: "Deregister",
      needs,
      confirm: {
        title: `Deregister ${id}?`,
        body: "The cluster forgets it. Its data stays with the storage provider.",
      },
      run: () => end(url`/v1/volume/csi/${id}`),
      done: `${id} is deregistered.`,
    }),
    h(Action, {
      ...terms,
      label: "Delete",
      needs: { ...needs, plugin: "read" },
      confirm: {
        title: `Delete the volume ${id}?`,
        body: "The storage provider destroys it, with all its data.",
      },
      run: () => end(url`/v1/volume/csi/${id}/delete`),
      done: `${id} is deleted.`,
    }),
  ];
  const places = volume.Topologies?.flatMap((each) =>
    each
      ? Object.entries(each.Segments ?? {})
          .map((pair) => pair.join("="))
          .join(" ")
      : [],
  );
  const items = {
    Plugin: h("a", { href: pluginPage(volume.PluginID) }, volume.PluginID),
    Controllers: healthOf(volume, "Controllers"),
    Nodes: healthOf(volume, "Nodes"),
    Capacity: volume.Capacity > 0 && bytes(volume.Capacity),
    "External ID": h("span.mono", volume.ExternalID),
    "File system": volume.MountOptions?.FSType,
    "Reachable from": places?.length > 0 && h(Names, { names: places }),
    ...commonFacts(volume),
  };
  return h(
    Page,
    {
      title: id,
      crumbs: [LISTS.csi],
      badges: csiState(volume),
      summary: volume.Name !== id && volume.Name,
      actions,
    },
    h(Card, h(Facts, { items })),
    volume.Claims?.length > 0 &&
      h(Card, { title: "Claims" }, h(Table, { rows: volume.Claims, columns: CLAIM_COLUMNS })),
    h(Users, { allocs: volume.Allocations, none: NO_USERS }),
    pairsCard("Parameters", volume.Parameters),
    pairsCard("Context", volume.Context),
  );
}

/** @param {{ name: string, kind?: string }} props `kind` is "dynamic" for a host volume */
export default function Volume({ name, kind }) {
  const [id, namespace] = splitNamespace(name, useParam("namespace")[0]);
  const isHost = kind === "dynamic";
  const query = useQuery(url`/v1/volume/${isHost ? "host" : "csi"}/${id}`, { namespace });
  return loaded(query, (volume) => h(isHost ? HostVolume : CsiVolume, { volume }));
}
