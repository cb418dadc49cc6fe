// What the pages about volumes and plugins share.
import { allocPage } from "../../lib/links.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { allocColumns } from "../../parts/alloc_columns.js";
import { Card, Empty } from "../../parts/layout.js";
import { Table } from "../../parts/table.js";
import { Status } from "../../parts/values.js";

export const LISTS = {
  host: { label: "Host volumes", href: "/ui/storage" },
  csi: { label: "CSI volumes", href: "/ui/storage/volumes" },
  plugins: { label: "CSI plugins", href: "/ui/storage/plugins" },
};

/** @param {string} id */
export const pluginPage = (id) => url`/ui/storage/plugins/${id}`;
/** @param {any} volume */
export const csiVolumePage = (volume) => url`/ui/storage/volumes/csi/${volume.ID}@${volume.Namespace}`;
/** @param {any} volume */
export const hostVolumePage = (volume) => url`/ui/storage/volumes/dynamic/${volume.ID}@${volume.Namespace}`;

/** @param {any} volume */
export const hostState = (volume) =>
  h(Status, { value: volume.State, tone: volume.State === "unavailable" ? "bad" : undefined });
/** @param {any} volume */
export const csiState = (volume) =>
  h(
    Status,
    volume.Schedulable ? { value: "schedulable", tone: "good" } : { value: "unschedulable", tone: "bad" },
  );

/**
 * How many of a plugin's instances are healthy.
 * @param {any} counts a plugin, or a volume of it
 * @param {"Controllers" | "Nodes"} kind
 */
export function healthOf(counts, kind) {
  const [healthy, expected] = [counts[`${kind}Healthy`], counts[`${kind}Expected`]];
  if (kind === "Controllers" && !counts.ControllerRequired && !expected) return h("span.muted", "not needed");
  const tone = healthy === 0 ? "bad" : healthy < expected ? "warn" : "good";
  return h(Status, { value: `${healthy} of ${expected} healthy`, tone });
}

/** @param {{ allocs: any[] | null, none: string }} props */
export const Users = ({ allocs, none }) =>
  h(
    Card,
    { title: "Allocations" },
    h(Table, {
      rows: allocs,
      columns: allocColumns("Created"),
      href: (alloc) => allocPage(alloc.ID),
      empty: h(Empty, { title: none, icon: "allocation" }),
    }),
  );
