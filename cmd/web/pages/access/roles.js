import { put } from "../../lib/api.js";
import { useQuery } from "../../lib/live.js";
import { navigate, url, useParam } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action, Field } from "../../parts/controls.js";
import { Card, Empty, Facts, loaded, Page } from "../../parts/layout.js";
import { Names } from "../../parts/pairs.js";
import { Table } from "../../parts/table.js";
import { Boxes, Delete, LISTS, ListPage, named, needs, pageOf, policyPage, ticked } from "./shared.js";

/** @param {any} role */
const rolePage = (role) => pageOf("role", role.ID);
/** @param {any} role */
const policyNames = (role) => role?.Policies?.map(({ Name }) => Name);
/** @param {any} role */
const policies = (role) => h(Names, { names: policyNames(role), page: policyPage });

/** @param {{ role?: any }} props without one, it makes one */
const Edit = ({ role }) =>
  h(Action, {
    label: role ? "Edit" : "New role",
    class: role ? "" : "primary",
    needs,
    confirm: {
      title: role ? `Edit ${role.Name}` : "New role",
      label: "Save",
      body: [
        h(Field, { label: "Name", name: "Name", initial: role?.Name, required: true }),
        h(Field, { label: "Description", name: "Description", initial: role?.Description }),
        h(Boxes, { kind: "policy", initial: policyNames(role) }),
      ],
    },
    run: async (values) => {
      const Policies = ticked(values, "policy").map((Name) => ({ Name }));
      const body = { ID: role?.ID, Name: values.Name, Description: values.Description, Policies };
      const saved = await put(role ? url`/v1/acl/role/${role.ID}` : "/v1/acl/role", body);
      if (!role) navigate(rolePage(saved));
    },
    done: "The role is saved.",
  });

/** @param {{ id: string }} props */
export function Role({ id }) {
  return loaded(useQuery(url`/v1/acl/role/${id}`), (role) => {
    const erase = h(Delete, {
      kind: "role",
      id,
      name: role.Name,
      effect: "Its tokens lose what its policies allow.",
    });
    return h(
      Page,
      {
        title: role.Name,
        crumbs: [LISTS.role],
        summary: role.Description,
        actions: [h(Edit, { role }), erase],
      },
      h(Card, h(Facts, { items: { ID: h("span.mono", id), Policies: policies(role) } })),
    );
  });
}

const COLUMNS = [
  { title: "Name", cell: (role) => h("a", { href: rolePage(role) }, role.Name) },
  { title: "Description", class: "wrap wide", cell: (role) => role.Description },
  { title: "Policies", cell: policies },
];

export function Roles() {
  const [search] = useParam("search");
  const empty = search
    ? h(Empty, { title: "No role matches" })
    : h(
        Empty,
        { title: "No roles", icon: "shield" },
        "A role is a set of policies that many tokens can share.",
      );
  return h(
    ListPage,
    { kind: "role", actions: h(Edit) },
    loaded(useQuery("/v1/acl/roles"), (all) =>
      h(Table, { rows: named(all, search), columns: COLUMNS, href: rolePage, empty }),
    ),
  );
}
