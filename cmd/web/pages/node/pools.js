import { put, remove } from "../../lib/api.js";
import { number } from "../../lib/format.js";
import { leaveAfter, useQuery } from "../../lib/live.js";
import { refuseTaken } from "../../lib/names.js";
import { may } from "../../lib/rights.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action, Field } from "../../parts/controls.js";
import { Card, Empty, Facts, Guard, loaded, Page } from "../../parts/layout.js";
import { Pairs } from "../../parts/pairs.js";
import { PagedTable } from "../../parts/table.js";
import { NodeTable, nodeTabs } from "./list.js";
import { poolPage } from "./shared.js";

const LIST = "/ui/clients/pools";
const BUILT_IN = ["all", "default"];
const INHERITED = "the cluster's";

/** @param {any} pool */
const algorithmOf = (pool) => pool?.SchedulerConfiguration?.SchedulerAlgorithm || INHERITED;

/** @param {{ pool?: any }} props without one, it makes one */
const Edit = ({ pool }) =>
  h(Action, {
    label: pool ? "Edit" : "New pool",
    class: pool ? "" : "primary",
    needs: { node_pool: "write", pool: pool?.Name },
    unavailable: BUILT_IN.includes(pool?.Name) && "A built-in pool cannot be changed.",
    confirm: {
      title: pool ? `Edit ${pool.Name}` : "New node pool",
      label: "Save",
      body: [
        !pool &&
          h(Field, {
            label: "Name",
            name: "Name",
            required: true,
            hint: "A node joins it by its node_pool setting.",
          }),
        h(Field, { label: "Description", name: "Description", initial: pool?.Description }),
        h(Field, {
          label: "Algorithm",
          name: "algorithm",
          options: [INHERITED, "binpack", "spread"],
          initial: algorithmOf(pool),
        }),
      ],
    },
    run: async ({ algorithm, ...values }) => {
      const chosen = algorithm === INHERITED ? "" : algorithm;
      const SchedulerConfiguration = { ...pool?.SchedulerConfiguration, SchedulerAlgorithm: chosen };
      if (!pool) await refuseTaken("/v1/node/pools", values.Name);
      await put("/v1/node/pools", { ...pool, ...values, SchedulerConfiguration });
    },
    done: "The pool is saved.",
  });

/** @param {{ name: string }} props */
function Pool({ name }) {
  return loaded(useQuery(url`/v1/node/pool/${name}`), (pool) => {
    const erase = h(Action, {
      label: "Delete",
      class: "danger",
      needs: { node_pool: "delete", pool: name },
      unavailable: BUILT_IN.includes(name) && "A built-in pool cannot be deleted.",
      confirm: {
        title: `Delete the pool ${name}?`,
        body: "It must have no nodes, and no jobs but dead ones.",
      },
      run: () => leaveAfter(() => remove(url`/v1/node/pool/${name}`), LIST),
      done: `${name} is deleted.`,
    });
    const items = {
      Algorithm: algorithmOf(pool),
      "Memory oversubscription": String(
        pool.SchedulerConfiguration?.MemoryOversubscriptionEnabled ?? INHERITED,
      ),
    };
    return h(
      Page,
      {
        title: name,
        crumbs: [{ label: "Node pools", href: LIST }],
        summary: pool.Description,
        actions: [h(Edit, { pool }), erase],
      },
      h(Card, h(Facts, { items })),
      Object.keys(pool.Meta ?? {}).length > 0 && h(Card, { title: "Meta" }, h(Pairs, { map: pool.Meta })),
      h(Guard, { needs: { node: "read" } }, h(NodeTable, { pool: name === "all" ? undefined : name })),
    );
  });
}

function Pools() {
  const totals = useQuery(may({ node: "read" }) && "/v1/totals/nodes").data;
  const columns = [
    { title: "Name", cell: (pool) => h("a", { href: poolPage(pool.Name) }, pool.Name) },
    { title: "Description", class: "wrap", cell: (pool) => pool.Description },
    { title: "Algorithm", class: "wide", cell: algorithmOf },
    totals && {
      title: "Nodes",
      class: "number",
      cell: ({ Name }) => number(Name === "all" ? totals.Total : totals.ByPool?.[Name]),
    },
  ];
  const empty = h(Empty, { title: "No pool that you may read", icon: "lock" });
  return h(
    Page,
    { title: "Node pools", tabs: nodeTabs("Node pools"), actions: h(Edit) },
    h(Card, h(PagedTable, { path: "/v1/node/pools", columns, empty, href: (pool) => poolPage(pool.Name) })),
  );
}

/** @param {{ name: string }} props */
export default function NodePools({ name }) {
  return name ? h(Pool, { name }) : h(Pools);
}
