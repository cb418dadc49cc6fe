import { get, put } from "../../lib/api.js";
import { sentence } from "../../lib/format.js";
import { useQuery } from "../../lib/live.js";
import { refuseTaken } from "../../lib/names.js";
import { navigate, url, useParam } from "../../lib/router.js";
import { h, useRef, useState } from "../../lib/view.js";
import { Action, Field } from "../../parts/controls.js";
import { toast } from "../../parts/dialog.js";
import { Card, Empty, loaded, Notice, Page } from "../../parts/layout.js";
import { Source } from "../../parts/source.js";
import { Table } from "../../parts/table.js";
import { Delete, LISTS, ListPage, named, needs, policyPage } from "./shared.js";

const EXAMPLE = `namespace "default" {
  policy = "read"
}

node {
  policy = "read"
}
`;

/** @param {any} policy */
const workloadsOf = ({ JobACL: scope }) =>
  scope && [scope.Namespace, scope.JobID, scope.Group, scope.Task].filter(Boolean).join(" / ");

/** @param {{ policy?: any, close: () => void }} props without a policy, it makes one */
function Form({ policy, close }) {
  const [problem, setProblem] = useState();
  const base = useRef(policy).current;
  /** @param {Record<string, any>} values */
  const save = async (values) => {
    const Name = base?.Name ?? values.Name;
    const path = url`/v1/acl/policy/${Name}`;
    if (!base) await refuseTaken("/v1/acl/policies", Name);
    else if ((await get(path)).ModifyIndex !== base.ModifyIndex) {
      throw new Error("Someone has changed it since you began. Copy your rules, cancel, and look at theirs.");
    }
    // A form gives its lines CRLF in some browsers.
    await put(path, {
      Name,
      Description: values.Description,
      Rules: values.Rules.replaceAll("\r\n", "\n"),
      JobACL: base?.JobACL,
    });
    toast(`${Name} is saved.`);
    if (base) close();
    else navigate(policyPage(Name));
  };
  /** @param {any} event */
  const onsubmit = (event) => {
    event.preventDefault();
    save(Object.fromEntries(new FormData(event.target))).catch((error) =>
      setProblem(sentence(error.message)),
    );
  };
  return h(
    Card,
    h(
      "form.stack",
      { onsubmit },
      h(
        "div.form-row",
        !base && h(Field, { label: "Name", name: "Name", required: true }),
        h(Field, { label: "Description", name: "Description", initial: base?.Description }),
      ),
      h(Field, { label: "Rules", name: "Rules", rows: 18, required: true, initial: base?.Rules ?? EXAMPLE }),
      problem && h(Notice, { tone: "bad" }, problem),
      h(
        "div.row.end",
        h("button", { type: "button", onclick: close }, "Cancel"),
        h("button.primary", "Save"),
      ),
    ),
  );
}

export const NewPolicy = () =>
  h(
    Page,
    { title: "New policy", crumbs: [LISTS.policy] },
    h(Form, { close: () => navigate(LISTS.policy.href) }),
  );

/** @param {{ id: string }} props */
export function Policy({ id }) {
  const [isEditing, setEditing] = useState(false);
  const actions = !isEditing && [
    h(Action, { label: "Edit", needs, run: () => setEditing(true) }),
    h(Delete, { kind: "policy", id, name: id, effect: "Its tokens and roles lose what it allows." }),
  ];
  return loaded(useQuery(url`/v1/acl/policy/${id}`), (policy) =>
    h(
      Page,
      { title: id, crumbs: [LISTS.policy], summary: policy.Description, actions },
      id === "anonymous" && h(Notice, { tone: "warn" }, "Every request without a token has these rights."),
      workloadsOf(policy) && h(Notice, `The workloads of ${workloadsOf(policy)} have these rights.`),
      isEditing
        ? h(Form, { policy, close: () => setEditing(false) })
        : h(Card, { title: "Rules" }, h(Source, { text: policy.Rules })),
    ),
  );
}

const COLUMNS = [
  { title: "Name", cell: (policy) => h("a", { href: policyPage(policy.Name) }, policy.Name) },
  { title: "Description", class: "wrap", cell: (policy) => policy.Description },
  { title: "Workloads", class: "wide", cell: (policy) => workloadsOf(policy) || h("span.muted", "–") },
];

export function Policies() {
  const [search] = useParam("search");
  const empty = search
    ? h(Empty, { title: "No policy matches" })
    : h(Empty, { title: "No policies", icon: "shield" }, "A policy says what a token may do.");
  const actions = h(Action, {
    label: "New policy",
    class: "primary",
    needs,
    href: `${LISTS.policy.href}/new`,
  });
  /** @param {any} policy */
  const href = (policy) => policyPage(policy.Name);
  return h(
    ListPage,
    { kind: "policy", actions },
    loaded(useQuery("/v1/acl/policies"), (all) =>
      h(Table, { rows: named(all, search), columns: COLUMNS, href, empty }),
    ),
  );
}
