import { remove } from "../../lib/api.js";
import { jobPage, splitNamespace } from "../../lib/links.js";
import { leaveAfter, useQuery } from "../../lib/live.js";
import { useParam } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action, Copy } from "../../parts/controls.js";
import { Card, Empty, Facts, Guard, loaded, Page } from "../../parts/layout.js";
import { Pairs, Secret } from "../../parts/pairs.js";
import { Tag, Time } from "../../parts/values.js";
import { Editor } from "./editor.js";
import { crumbsOf, LIST, variablePage, variableRoute } from "./shared.js";

/** @param {{ variable: any }} props */
function Variable({ variable }) {
  const { Path: path, Namespace: namespace, ModifyIndex: cas, Lock: lock } = variable;
  const unavailable = lock && "Only the holder of its lock can change it.";
  const erase = () =>
    remove(variableRoute(path), { namespace, cas }).catch((error) => {
      throw error.status === 409
        ? new Error("It has changed since you asked. Cancel, and look at it again.")
        : error;
    });
  const actions = [
    h(Action, {
      label: "Edit",
      needs: { variables: "write", in: namespace, path },
      unavailable,
      href: `${variablePage(variable)}/edit`,
    }),
    h(Action, {
      label: "Delete",
      class: "danger",
      needs: { variables: "destroy", in: namespace, path },
      unavailable,
      confirm: {
        title: `Delete ${path}?`,
        body: "Its items cannot be brought back. Templates that read it are rendered again.",
      },
      run: () => leaveAfter(erase, LIST),
      done: `${path} is deleted.`,
    }),
  ];
  const job = /^nomad\/jobs\/([^/]+)/.exec(path)?.[1];
  const items = {
    Namespace: namespace,
    "Read by": job && h("a", { href: jobPage(job, namespace) }, job),
    Created: h(Time, { at: variable.CreateTime }),
    Changed: h(Time, { at: variable.ModifyTime }),
    Index: cas,
    "Lock's TTL": lock?.TTL,
  };
  return h(
    Page,
    {
      title: path.split("/").at(-1),
      crumbs: crumbsOf(path),
      badges: lock && h(Tag, { tone: "warn" }, "locked"),
      actions,
    },
    h(Card, h(Facts, { items })),
    h(
      Card,
      {
        title: "Items",
        actions: h(Copy, { text: JSON.stringify(variable.Items ?? {}, null, 2), label: "Copy all as JSON" }),
      },
      h(Pairs, {
        map: variable.Items,
        show: (text, name) => h(Secret, { text, name }),
        empty: h(Empty, { title: "It has no items", icon: "key" }),
      }),
    ),
  );
}

/** @param {{ path: string, namespace: string, isEditing: boolean }} props */
function Stored({ path, namespace, isEditing }) {
  const query = useQuery(variableRoute(path), { namespace });
  return isEditing ? h(Editor, { stored: query }) : loaded(query, (variable) => h(Variable, { variable }));
}

/** @param {{ rest: string }} props PATH@NAMESPACE, and "/edit" to change it */
export default function VariablePage({ rest }) {
  const isEditing = /@[^/]+\/edit$/.test(rest);
  const [path, namespace] = splitNamespace(
    isEditing ? rest.slice(0, -"/edit".length) : rest,
    useParam("namespace")[0],
  );
  return h(
    Guard,
    { needs: { variables: "read", in: namespace, path } },
    h(Stored, { path, namespace, isEditing }),
  );
}
