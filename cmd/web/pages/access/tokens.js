import { containing, put } from "../../lib/api.js";
import { shortId, toDate } from "../../lib/format.js";
import { useQuery } from "../../lib/live.js";
import { navigate, url, useParam } from "../../lib/router.js";
import { session } from "../../lib/session.js";
import { h, useState } from "../../lib/view.js";
import { Action, Copy, Field } from "../../parts/controls.js";
import { Card, Empty, Facts, loaded, Page } from "../../parts/layout.js";
import { Names, Secret } from "../../parts/pairs.js";
import { PagedTable } from "../../parts/table.js";
import { Id, Status, Tag, Time } from "../../parts/values.js";
import { Boxes, Delete, LISTS, ListPage, needs, pageOf, policyPage, ticked } from "./shared.js";

/** @param {any} token */
const tokenPage = (token) => pageOf("token", token.AccessorID);
/** @param {any} token */
const nameOf = (token) => token.Name || shortId(token.AccessorID);
/** @param {any} token */
const isOwn = (token) => token.AccessorID === session.value.rights?.Token?.AccessorID;
/** @param {any} token */
const roleNames = (token) => token?.Roles?.map(({ Name }) => Name);

/** @param {any} token */
function expiry({ ExpirationTime: at }) {
  const date = toDate(at);
  if (!date) return h("span.muted", "never");
  return date.getTime() < Date.now() ? h(Status, { value: "expired" }) : h(Time, { at });
}

/** @param {any} token */
const roles = (token) =>
  h(Names, {
    names: roleNames(token),
    page: (name) => pageOf("role", token.Roles.find(({ Name }) => Name === name).ID),
  });

/** @param {any} token */
const badges = (token) => [
  token.Type === "management" && h(Tag, { tone: "warn" }, "management"),
  token.Global && h(Tag, "global"),
  isOwn(token) && h(Tag, { tone: "good" }, "yours"),
];

/** @param {{ token?: any }} props */
function Fields({ token }) {
  const [type, setType] = useState(token?.Type ?? "client");
  const oninput = (/** @type {any} */ event) => setType(event.target.value);
  const hint = type === "client" ? "It may do what its policies and roles allow." : "It may do everything.";
  return [
    h(Field, { label: "Name", name: "Name", initial: token?.Name, required: true }),
    h(Field, { label: "Type", name: "Type", options: ["client", "management"], value: type, oninput, hint }),
    type === "client" && [
      h(Boxes, { kind: "policy", initial: token?.Policies }),
      h(Boxes, { kind: "role", initial: roleNames(token) }),
    ],
    !token && [
      h(Field, { label: "Expires after", name: "ttl", placeholder: "Never", hint: "Such as 30m or 8h." }),
      h(Field, { label: "Valid in every region", name: "global", type: "checkbox" }),
    ],
  ];
}

/** @param {{ token?: any }} props without one, it makes one */
const Edit = ({ token }) =>
  h(Action, {
    label: token ? "Edit" : "New token",
    class: token ? "" : "primary",
    needs,
    confirm: {
      title: token ? `Edit ${nameOf(token)}` : "New token",
      label: "Save",
      body: h(Fields, { token }),
    },
    run: async (values) => {
      const terms = {
        Name: values.Name,
        Type: values.Type,
        Policies: ticked(values, "policy"),
        Roles: ticked(values, "role").map((Name) => ({ Name })),
      };
      const saved = token
        ? await put(url`/v1/acl/token/${token.AccessorID}`, { ...token, ...terms })
        : await put("/v1/acl/token", {
            ...terms,
            Global: Boolean(values.global),
            ExpirationTTL: values.ttl || undefined,
          });
      if (!token) navigate(tokenPage(saved));
    },
    done: "The token is saved.",
  });

/** @param {{ id: string }} props */
export function Token({ id }) {
  return loaded(useQuery(url`/v1/acl/token/${id}`), (token) => {
    const effect = isOwn(token)
      ? "It is the token that you are signed in with."
      : "Whatever uses it is refused from now on.";
    const isClient = token.Type === "client";
    const items = {
      Accessor: [h("span.mono", id), h(Copy, { text: id, label: "Copy the accessor" })],
      Type: token.Type,
      Policies: isClient && h(Names, { names: token.Policies, page: policyPage }),
      Roles: isClient && roles(token),
      Created: h(Time, { at: token.CreateTime }),
      Expires: expiry(token),
    };
    return h(
      Page,
      {
        title: nameOf(token),
        crumbs: [LISTS.token],
        badges: badges(token),
        actions: [h(Edit, { token }), h(Delete, { kind: "token", id, name: nameOf(token), effect })],
      },
      h(Card, h(Facts, { items })),
      h(Card, { title: "Secret" }, h(Secret, { text: token.SecretID, name: "the secret" })),
    );
  });
}

const COLUMNS = [
  {
    title: "Name",
    cell: (token) => h("div.row", h("a", { href: tokenPage(token) }, nameOf(token)), badges(token)),
  },
  { title: "Accessor", class: "wide", cell: (token) => h(Id, { id: token.AccessorID }) },
  {
    title: "Policies",
    class: "wide",
    cell: (token) => h(Names, { names: token.Policies, page: policyPage }),
  },
  { title: "Roles", class: "wide", cell: roles },
  { title: "Created", class: "wide", cell: (token) => h(Time, { at: token.CreateTime }) },
  { title: "Expires", cell: expiry },
];

export function Tokens() {
  const params = { reverse: true, filter: containing(["Name", "AccessorID"], useParam("search")[0]) };
  const empty = h(Empty, { title: "No token matches" });
  return h(
    ListPage,
    { kind: "token", actions: h(Edit) },
    h(PagedTable, { path: "/v1/acl/tokens", params, columns: COLUMNS, href: tokenPage, empty }),
  );
}
