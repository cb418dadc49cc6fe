// Namespaces, and what each allows.
import { put, remove } from "../lib/api.js";
import { leaveAfter, useQuery } from "../lib/live.js";
import { refuseTaken } from "../lib/names.js";
import { url, withQuery } from "../lib/router.js";
import { h } from "../lib/view.js";
import { Action, Field } from "../parts/controls.js";
import { Card, Empty, Facts, loaded, Page } from "../parts/layout.js";
import { Names, Pairs } from "../parts/pairs.js";
import { Table } from "../parts/table.js";

const LIST = "/ui/administration/namespaces";
const needs = { management: true };

/** @param {any} namespace */
const namespacePage = ({ Name }) => LIST + url`/${Name}`;
/** @param {any} namespace */
const quotaLink = ({ Quota }) =>
  Quota ? h("a", { href: url`/ui/quotas/${Quota}` }, Quota) : h("span.muted", "none");

/** @param {{ namespace?: any }} props without one, it makes one */
const Edit = ({ namespace }) =>
  h(Action, {
    label: namespace ? "Edit" : "New namespace",
    class: namespace ? "" : "primary",
    needs,
    confirm: {
      title: namespace ? `Edit ${namespace.Name}` : "New namespace",
      label: "Save",
      body: [
        !namespace &&
          h(Field, { label: "Name", name: "Name", required: true, hint: "Letters, digits and dashes." }),
        h(Field, { label: "Description", name: "Description", initial: namespace?.Description }),
        h(Field, { label: "Quota", name: "Quota", initial: namespace?.Quota, placeholder: "Optional" }),
      ],
    },
    run: async (values) => {
      if (!namespace) await refuseTaken("/v1/namespaces", values.Name);
      await put("/v1/namespace", { ...namespace, ...values });
    },
    done: "The namespace is saved.",
  });

/** @param {{ namespace: any }} props */
function Namespace({ namespace }) {
  const { Name: name, Capabilities: limits, Meta: meta } = namespace;
  const actions = [
    h(Action, { label: "Show its jobs", href: withQuery("/ui/jobs", { namespace: name }) }),
    h(Edit, { namespace }),
    h(Action, {
      label: "Delete",
      class: "danger",
      needs,
      unavailable: name === "default" && "The default namespace cannot be deleted.",
      confirm: { title: `Delete the namespace ${name}?`, body: "This is refused while it is in use." },
      run: () => leaveAfter(() => remove(url`/v1/namespace/${name}`), LIST),
      done: `${name} is deleted.`,
    }),
  ];
  const items = {
    Quota: quotaLink(namespace),
    "Allowed drivers": h(Names, { names: limits?.EnabledTaskDrivers, none: "any" }),
    "Refused drivers": h(Names, { names: limits?.DisabledTaskDrivers, none: "none" }),
    "Allowed network modes": h(Names, { names: limits?.EnabledNetworkModes, none: "any" }),
    "Refused network modes": h(Names, { names: limits?.DisabledNetworkModes, none: "none" }),
  };
  return h(
    Page,
    { title: name, crumbs: [{ label: "Namespaces", href: LIST }], summary: namespace.Description, actions },
    h(Card, h(Facts, { items })),
    Object.keys(meta ?? {}).length > 0 && h(Card, { title: "Meta" }, h(Pairs, { map: meta })),
  );
}

const COLUMNS = [
  { title: "Name", cell: (namespace) => h("a", { href: namespacePage(namespace) }, namespace.Name) },
  { title: "Description", class: "wrap", cell: (namespace) => namespace.Description },
  { title: "Quota", cell: quotaLink },
];

/** @param {{ name: string }} props */
export default function Namespaces({ name }) {
  return loaded(useQuery("/v1/namespaces"), (/** @type {any[] | null} */ rows) => {
    const namespace = rows?.find((each) => each.Name === name);
    if (namespace) return h(Namespace, { namespace });
    // Nomad's address for making one ends in "new".
    if (name && name !== "new") return h(Empty, { title: `There is no namespace “${name}”`, icon: "folder" });
    const empty = h(Empty, { title: "No namespace that you may read", icon: "lock" });
    return h(
      Page,
      { title: "Namespaces", actions: h(Edit) },
      h(Card, h(Table, { rows, columns: COLUMNS, href: namespacePage, empty })),
    );
  });
}
