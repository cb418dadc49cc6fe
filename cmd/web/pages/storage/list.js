import { containing } from "../../lib/api.js";
import { bytes } from "../../lib/format.js";
import { nodePage } from "../../lib/links.js";
import { place, useParam } from "../../lib/router.js";
import { useNamespace } from "../../lib/session.js";
import { h } from "../../lib/view.js";
import { Search } from "../../parts/controls.js";
import { Empty, Guard, Page } from "../../parts/layout.js";
import { PagedTable } from "../../parts/table.js";
import { Id, Time } from "../../parts/values.js";
import { csiState, csiVolumePage, healthOf, hostState, hostVolumePage, LISTS, pluginPage } from "./shared.js";

const CREATE = ["Make one with ", h("code", "drover volume create"), "."];

/**
 * @typedef {object} Kind
 * @property {string} path
 * @property {string} type
 * @property {import("../../lib/rights.js").Needs} needs
 * @property {string[]} searched
 * @property {(row: any) => string} href
 * @property {any} hint for an empty list
 * @property {import("../../parts/table.js").Column[]} columns
 */

/** @type {Record<keyof typeof LISTS, Kind>} */
const KINDS = {
  host: {
    path: "/v1/volumes",
    type: "host",
    needs: { namespace: "host-volume-read" },
    searched: ["Name", "ID"],
    href: hostVolumePage,
    hint: [CREATE, " Those from a node's configuration are on that node's page."],
    columns: [
      { title: "Name", cell: (volume) => h("a", { href: hostVolumePage(volume) }, volume.Name) },
      { title: "ID", class: "wide", cell: (volume) => h(Id, { id: volume.ID }) },
      { title: "State", cell: hostState },
      { title: "Namespace", class: "wide", cell: (volume) => volume.Namespace },
      { title: "Node", cell: (volume) => h(Id, { id: volume.NodeID, page: nodePage }) },
      { title: "Plugin", class: "wide", cell: (volume) => volume.PluginID },
      {
        title: "Capacity",
        class: "number wide",
        cell: ({ CapacityBytes }) => (CapacityBytes ? bytes(CapacityBytes) : "–"),
      },
      { title: "Changed", class: "wide", cell: (volume) => h(Time, { at: volume.ModifyTime }) },
    ],
  },
  csi: {
    path: "/v1/volumes",
    type: "csi",
    needs: { namespace: "csi-list-volume csi-read-volume csi-mount-volume list-jobs" },
    searched: ["Name", "ID"],
    href: csiVolumePage,
    hint: CREATE,
    columns: [
      { title: "ID", cell: (volume) => h("a", { href: csiVolumePage(volume) }, volume.ID) },
      { title: "State", cell: csiState },
      { title: "Namespace", class: "wide", cell: (volume) => volume.Namespace },
      {
        title: "Plugin",
        class: "wide",
        cell: ({ PluginID }) => h("a", { href: pluginPage(PluginID) }, PluginID),
      },
      {
        title: "Access",
        class: "wide",
        cell: (volume) => volume.AccessMode || h("span.muted", "not claimed"),
      },
      { title: "Writers", class: "number", cell: (volume) => volume.CurrentWriters },
      { title: "Readers", class: "number wide", cell: (volume) => volume.CurrentReaders },
    ],
  },
  plugins: {
    path: "/v1/plugins",
    type: "csi",
    needs: { plugin: "list read" },
    searched: ["ID"],
    href: (plugin) => pluginPage(plugin.ID),
    hint: ["A plugin is a job whose task has a ", h("code", "csi_plugin"), " block."],
    columns: [
      { title: "ID", cell: (plugin) => h("a", { href: pluginPage(plugin.ID) }, plugin.ID) },
      { title: "Provider", class: "wide", cell: (plugin) => plugin.Provider },
      { title: "Controllers", cell: (plugin) => healthOf(plugin, "Controllers") },
      { title: "Nodes", cell: (plugin) => healthOf(plugin, "Nodes") },
    ],
  },
};

export default function Storage() {
  const name = /\/plugins$/.test(place.value.path)
    ? "plugins"
    : /\/volumes$/.test(place.value.path)
      ? "csi"
      : "host";
  const { path, type, needs, searched, href, hint, columns } = KINDS[name];
  const [namespace, [search]] = [useNamespace(), useParam("search")];
  const empty = search
    ? h(Empty, { title: "Nothing matches" })
    : h(Empty, { title: `No ${LISTS[name].label.replace("Host", "host")}`, icon: "volume" }, hint);
  const params = { type, namespace, filter: containing(searched, search) };
  return h(
    Page,
    { title: "Volumes", tabs: Object.values(LISTS).map((tab) => ({ ...tab, current: tab === LISTS[name] })) },
    h(
      Guard,
      { needs: { ...needs, in: namespace } },
      h(
        "section.card",
        h("header.filters", h(Search, { label: "Search by name or ID" })),
        h(PagedTable, { key: name, path, params, columns, href, empty }),
      ),
    ),
  );
}
