// Quotas, and what this region uses of each.
import { put, region, remove } from "../lib/api.js";
import { megabytes, megahertz, number } from "../lib/format.js";
import { leaveAfter, useQuery } from "../lib/live.js";
import { refuseTaken } from "../lib/names.js";
import { url } from "../lib/router.js";
import { session } from "../lib/session.js";
import { h } from "../lib/view.js";
import { Action, Field } from "../parts/controls.js";
import { Card, Empty, Facts, Loading, loaded, Notice, Page } from "../parts/layout.js";
import { Names } from "../parts/pairs.js";
import { Table } from "../parts/table.js";
import { Meter } from "../parts/values.js";

const LIST = "/ui/quotas";
const needs = { quota: "write" };

const AMOUNTS = [
  { field: "CPU", label: "CPU", unit: "MHz", format: megahertz },
  { field: "Cores", label: "Cores", unit: "count", format: number },
  { field: "MemoryMB", label: "Memory", unit: "MiB", format: megabytes },
  { field: "MemoryMaxMB", label: "Memory ceiling", unit: "MiB", format: megabytes },
];
const STORED = [
  { field: "VariablesMB", label: "Variables", unit: "MiB", format: megabytes },
  { field: "HostVolumesMB", label: "Host volumes", unit: "MiB", format: megabytes },
];

/** @param {any} quota */
const quotaPage = (quota) => url`/ui/quotas/${quota.Name}`;

/**
 * A usage names the limit that holds in the region that was asked, if one does.
 * @param {any} quota
 * @param {any[] | null | undefined} usages
 * @returns {{ limit?: any, used?: any }}
 */
function standingOf(quota, usages) {
  const used = Object.values(usages?.find((usage) => usage.Name === quota.Name)?.Used ?? {})[0];
  const limit = quota.Limits?.find((/** @type {any} */ each) => each.Region === used?.Region);
  return { limit, used: used?.RegionLimit };
}

/**
 * @param {typeof AMOUNTS[0]} amount
 * @param {any} limits
 * @param {any} used
 */
function share({ field, format }, limits, used) {
  const [most, taken] = [limits?.[field] ?? 0, used?.[field] ?? 0];
  if (most > 0) return h(Meter, { used: taken, total: most, format, label: " " });
  return h("span.muted", `${format(taken)}, ${most < 0 ? "none allowed" : "no limit"}`);
}

/** @param {{ title: string, limits: any, used: any }} props those of a region, or of a node pool */
function Shares({ title, limits, used }) {
  const devices = (limits.Devices ?? []).map((/** @type {any} */ { Name, Count }) => [
    `Device ${Name}`,
    share(
      { field: "Count", label: Name, unit: "count", format: number },
      { Count: Count || -1 },
      used?.Devices?.find((/** @type {any} */ device) => device.Name === Name),
    ),
  ]);
  const stored = limits.NodePool ? [] : STORED;
  const rows = [
    ...AMOUNTS.map((amount) => [amount.label, share(amount, limits, used)]),
    ...devices,
    ...stored.map((amount) => [amount.label, share(amount, limits.Storage, used?.Storage)]),
  ];
  const columns = [
    { title: "Resource", cell: (/** @type {any[]} */ row) => row[0] },
    { title: "Use", cell: (/** @type {any[]} */ row) => row[1] },
  ];
  return h(Card, { title }, h(Table, { rows, columns }));
}

/**
 * Other regions' limits, and those of devices and node pools, are kept as they are.
 * @param {{ quota?: any, limit?: any }} props without a quota, it makes one
 */
function Edit({ quota, limit }) {
  const whole = limit?.RegionLimit;
  /** @type {(amounts: typeof AMOUNTS, now: any) => any[]} */
  const fields = (amounts, now) =>
    amounts.map(({ field, label, unit }) =>
      h(Field, { label: `${label} (${unit})`, name: field, type: "number", initial: now?.[field] ?? 0 }),
    );
  return h(Action, {
    label: quota ? "Edit" : "New quota",
    class: quota ? "" : "primary",
    needs,
    confirm: {
      title: quota ? `Edit ${quota.Name}` : "New quota",
      label: "Save",
      body: [
        !quota && h(Field, { label: "Name", name: "Name", required: true }),
        h(Field, { label: "Description", name: "Description", initial: quota?.Description }),
        h("p.muted", "Limits in this region. 0 is no limit, and -1 allows nothing."),
        ...fields(AMOUNTS, whole),
        ...fields(STORED, whole?.Storage),
      ],
    },
    run: async (values) => {
      /** @param {typeof AMOUNTS} amounts */
      const chosen = (amounts) =>
        Object.fromEntries(amounts.map(({ field }) => [field, Number(values[field])]));
      const Region = limit?.Region ?? (region.value || session.value.settings.Region);
      const others = (quota?.Limits ?? []).filter((/** @type {any} */ each) => each.Region !== Region);
      const RegionLimit = { ...whole, ...chosen(AMOUNTS), Storage: chosen(STORED) };
      if (!quota) await refuseTaken("/v1/quotas", values.Name);
      await put("/v1/quota", {
        Name: quota?.Name ?? values.Name,
        Description: values.Description,
        Limits: [...others, { Region, RegionLimit }],
      });
    },
    done: "The quota is saved.",
  });
}

/** @param {{ quota: any, limit?: any, used?: any, namespaces: string[] }} props */
function Quota({ quota, limit, used, namespaces }) {
  const erase = h(Action, {
    label: "Delete",
    class: "danger",
    needs,
    unavailable: namespaces.length > 0 && "A namespace has it.",
    confirm: { title: `Delete the quota ${quota.Name}?` },
    run: () => leaveAfter(() => remove(url`/v1/quota/${quota.Name}`), LIST),
    done: `${quota.Name} is deleted.`,
  });
  const regions = quota.Limits?.map((/** @type {any} */ each) => each.Region);
  const items = {
    Namespaces: h(Names, { names: namespaces, none: "none" }),
    Regions: h(Names, { names: regions, none: "none" }),
  };
  return h(
    Page,
    {
      title: quota.Name,
      crumbs: [{ label: "Quotas", href: LIST }],
      summary: quota.Description,
      actions: [h(Edit, { quota, limit }), erase],
    },
    h(Card, h(Facts, { items })),
    limit
      ? h(Shares, { title: `In ${limit.Region}`, limits: limit.RegionLimit, used })
      : h(Notice, { tone: "idle" }, "It sets no limit in this region."),
    limit?.RegionLimit.NodePools?.map((/** @type {any} */ limits, /** @type {number} */ place) =>
      h(Shares, { title: `In the node pool ${limits.NodePool}`, limits, used: used?.NodePools?.[place] }),
    ),
  );
}

const COLUMNS = [
  { title: "Name", cell: ({ quota }) => h("a", { href: quotaPage(quota) }, quota.Name) },
  { title: "Namespaces", class: "wide", cell: (row) => h(Names, { names: row.namespaces, none: "none" }) },
  { title: "CPU", class: "wide", cell: ({ limit, used }) => share(AMOUNTS[0], limit?.RegionLimit, used) },
  { title: "Memory", cell: ({ limit, used }) => share(AMOUNTS[2], limit?.RegionLimit, used) },
];

/** @param {{ name: string }} props */
export default function Quotas({ name }) {
  const [quotas, namespaces] = [useQuery("/v1/quotas"), useQuery("/v1/namespaces")];
  const usage = useQuery("/v1/quota-usages");
  // Until the namespaces are known, a quota would look unused, and free to delete.
  if (namespaces.data === undefined && !namespaces.error) return h(Loading);
  return loaded(usage, (usages) =>
    loaded(quotas, (/** @type {any[] | null} */ all) => {
      const rows = (all ?? []).map((quota) => ({
        quota,
        ...standingOf(quota, usages),
        namespaces: (namespaces.data ?? [])
          .filter((/** @type {any} */ each) => each.Quota === quota.Name)
          .map((/** @type {any} */ each) => each.Name),
      }));
      const named = rows.find((row) => row.quota.Name === name);
      if (name)
        return named ? h(Quota, named) : h(Empty, { title: `There is no quota “${name}”`, icon: "gauge" });
      const hint = [
        "A quota limits the namespaces that are given it with ",
        h("code", "drover namespace apply -quota"),
        ".",
      ];
      const empty = h(Empty, { title: "No quotas", icon: "gauge" }, hint);
      const table = h(Table, { rows, columns: COLUMNS, href: (row) => quotaPage(row.quota), empty });
      return h(Page, { title: "Quotas", actions: h(Edit) }, h(Card, table));
    }),
  );
}
