// What the pages about tokens, roles and policies share.
import { remove } from "../../lib/api.js";
import { leaveAfter, useQuery } from "../../lib/live.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action, Field, Search } from "../../parts/controls.js";
import { Page } from "../../parts/layout.js";

export const needs = { management: true };

export const LISTS = {
  token: { label: "Tokens", href: "/ui/administration/tokens" },
  role: { label: "Roles", href: "/ui/administration/roles" },
  policy: { label: "Policies", href: "/ui/administration/policies" },
};

/** @typedef {keyof typeof LISTS} Kind */

/** @type {(kind: Kind, id: string) => string} */
export const pageOf = (kind, id) => LISTS[kind].href + url`/${id}`;
/** @param {string} name */
export const policyPage = (name) => pageOf("policy", name);

/** @param {{ kind: Kind, actions: any, children: any }} props */
export const ListPage = ({ kind, actions, children }) =>
  h(
    Page,
    {
      title: "Access control",
      actions,
      tabs: Object.values(LISTS).map((tab) => ({ ...tab, current: tab === LISTS[kind] })),
    },
    h("section.card", h("header.filters", h(Search, { label: "Search by name" })), children),
  );

/**
 * @param {any[] | null} items
 * @param {string} search
 */
export const named = (items, search) =>
  (items ?? [])
    .filter(({ Name }) => Name.toLowerCase().includes(search.toLowerCase()))
    .sort((a, b) => a.Name.localeCompare(b.Name));

/** @param {{ kind: Kind, id: string, name: string, effect: string }} props */
export const Delete = ({ kind, id, name, effect }) =>
  h(Action, {
    label: kind === "token" ? "Revoke" : "Delete",
    class: "danger",
    needs,
    confirm: { title: `${kind === "token" ? "Revoke" : "Delete"} the ${kind} ${name}?`, body: effect },
    run: () => leaveAfter(() => remove(url`/v1/acl/${kind}/${id}`), LISTS[kind].href),
    done: `${name} is gone.`,
  });

/**
 * A box to tick for each policy or role, in a dialog. `ticked` reads them.
 * @param {{ kind: "policy" | "role", initial?: string[] | null }} props
 */
export function Boxes({ kind, initial }) {
  const { data } = useQuery(`/v1/acl/${LISTS[kind].label.toLowerCase()}`);
  // Those that it has are there before the list is, and even if they no longer exist.
  const names = [...new Set([...(initial ?? []), ...named(data, "").map(({ Name }) => Name)])];
  return h(
    "fieldset.choices",
    h("legend", LISTS[kind].label),
    names.map((name) =>
      h(Field, {
        key: name,
        label: name,
        name: `${kind} ${name}`,
        type: "checkbox",
        initial: initial?.includes(name),
      }),
    ),
    data !== undefined && names.length === 0 && h("span.muted", "There are none yet."),
  );
}

/** @type {(values: Record<string, any>, kind: Kind) => string[]} */
export const ticked = (values, kind) =>
  Object.keys(values).flatMap((key) => (key.startsWith(`${kind} `) ? key.slice(kind.length + 1) : []));
