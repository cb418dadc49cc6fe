// Writing a variable. Every write is a check-and-set, so nobody's change is lost unseen.
import { put } from "../../lib/api.js";
import { load } from "../../lib/assets.js";
import { sentence } from "../../lib/format.js";
import { useQuery } from "../../lib/live.js";
import { navigate, useParam } from "../../lib/router.js";
import { useNamespace } from "../../lib/session.js";
import { h, useRef, useState } from "../../lib/view.js";
import { Action, Field } from "../../parts/controls.js";
import { toast } from "../../parts/dialog.js";
import { Icon } from "../../parts/icon.js";
import { Card, loaded, Notice, Page } from "../../parts/layout.js";
import { sortedEntries } from "../../parts/pairs.js";
import { crumbsOf, LIST, variablePage, variableRoute } from "./shared.js";

await load("styles/details.css");

/** @typedef {{ key: number, name: string, value: string }} Row */

let rowCount = 0;

/** @type {(entry?: [string, string]) => Row} */
const newRow = ([name, value] = ["", ""]) => ({ key: ++rowCount, name, value });

/** @param {any} variable */
const rowsOf = (variable) =>
  variable.Items ? sortedEntries(variable.Items).map((entry) => newRow(entry)) : [newRow()];

/** @param {Row[]} rows */
function itemsOf(rows) {
  const filled = rows.filter((row) => row.name || row.value);
  const twice = filled.find((row, at) => filled.findIndex((other) => other.name === row.name) < at);
  if (filled.length === 0) throw new Error("A variable needs at least one item.");
  if (filled.some((row) => !row.name)) throw new Error("Every value needs a name.");
  if (twice) throw new Error(`Two items are named “${twice.name}”.`);
  return Object.fromEntries(filled.map((row) => [row.name, row.value]));
}

/** @param {{ rows: Row[], setRows: (rows: Row[]) => void }} props */
function Items({ rows, setRows }) {
  /** @type {(row: Row, field: "name" | "value", label: string) => object} */
  const bound = (row, field, label) => ({
    "aria-label": label,
    placeholder: sentence(field),
    value: row[field],
    spellcheck: "false",
    autocomplete: "off",
    oninput: (/** @type {any} */ event) =>
      setRows(rows.map((each) => (each === row ? { ...row, [field]: event.target.value } : each))),
  });
  return [
    rows.map((row, at) =>
      h(
        "div.item-editor",
        { key: row.key },
        h("input.mono", bound(row, "name", `Name ${at + 1}`)),
        h("textarea", { rows: 1, ...bound(row, "value", `Value ${at + 1}`) }),
        h(
          "button.plain",
          {
            "aria-label": `Remove item ${at + 1}`,
            onclick: () => setRows(rows.filter((each) => each !== row)),
          },
          h(Icon, { name: "close" }),
        ),
      ),
    ),
    h(
      "div",
      h("button", { onclick: () => setRows([...rows, newRow()]) }, h(Icon, { name: "plus" }), "Add item"),
    ),
  ];
}

/**
 * @param {{ base: any, latest: any, adopt: () => void, overwrite: () => unknown }} props
 */
function Conflict({ base, latest, adopt, overwrite }) {
  const names = Object.keys({ ...base.Items, ...latest.Items }).filter(
    (name) => base.Items?.[name] !== latest.Items?.[name],
  );
  const what = latest.ModifyIndex
    ? `changed${names.length > 0 ? ` (${names.sort().join(", ")})` : ""}`
    : "deleted";
  return h(
    Notice,
    { tone: "warn" },
    h(
      "div.row.spread",
      `Someone has ${what.replace(/^\w+/, "$& this variable")} since you began.`,
      h(
        "div.row",
        latest.ModifyIndex > 0 &&
          h(Action, {
            label: "Take theirs",
            confirm: { title: "Take their version?", body: "What you have typed is lost." },
            run: adopt,
          }),
        h(Action, {
          label: "Overwrite",
          class: "danger",
          confirm: {
            title: "Overwrite their change?",
            body: "The variable gets exactly the items that you see.",
          },
          run: overwrite,
        }),
      ),
    ),
  );
}

/**
 * @param {{ latest: any, namespaces?: string[] }} props `latest` has a ModifyIndex of 0 if there is no such variable;
 *   with `namespaces` it is a new one, whose place can be chosen
 */
function Form({ latest, namespaces }) {
  const [base, setBase] = useState(latest);
  const [rows, setRows] = useState(rowsOf(latest));
  const [state, setState] = useState({});
  const { Path: path, Namespace: namespace } = base;
  const hasMoved = !state.isBusy && latest.ModifyIndex !== base.ModifyIndex;
  /** @param {number} cas */
  const write = async (cas) => {
    setState({ isBusy: true });
    try {
      const saved = await put(variableRoute(path), { Items: itemsOf(rows) }, { namespace, cas });
      toast(`${path} is saved.`);
      navigate(variablePage(saved));
    } catch (/** @type {any} */ error) {
      const conflict = namespaces
        ? `There is a variable at “${path}” already.`
        : "It was not saved: it has changed meanwhile.";
      setState({ problem: error.status === 409 ? conflict : sentence(error.message) });
    }
  };
  const adopt = () => {
    setBase(latest);
    setRows(rowsOf(latest));
    setState({});
  };
  /** @param {string} field */
  const bound = (field) => ({
    value: base[field],
    oninput: (event) => setBase({ ...base, [field]: event.target.value }),
  });
  return h(
    Page,
    {
      title: namespaces ? "New variable" : `Edit ${path.split("/").at(-1)}`,
      crumbs: crumbsOf(namespaces ? "" : path),
    },
    hasMoved && h(Conflict, { base, latest, adopt, overwrite: () => write(latest.ModifyIndex) }),
    namespaces &&
      h(
        Card,
        h(
          "div.form-row",
          h(Field, {
            label: "Path",
            ...bound("Path"),
            class: "mono",
            hint: "Letters, digits and - _ ~ /. A job's tasks can read nomad/jobs/JOB.",
          }),
          h(Field, { label: "Namespace", ...bound("Namespace"), options: namespaces }),
        ),
      ),
    h(Card, { title: "Items" }, h("div.stack", h(Items, { rows, setRows }))),
    state.problem && h(Notice, { tone: "bad" }, state.problem),
    h(
      "div.row.end",
      h("a.button", { href: namespaces ? LIST : variablePage(base) }, "Cancel"),
      h(Action, {
        label: "Save",
        class: "primary",
        needs: { variables: "write", in: namespace, path: path || undefined },
        unavailable:
          (!path && "Give it a path.") || (hasMoved && "Choose between their version and yours first."),
        run: () => write(base.ModifyIndex),
      }),
    ),
  );
}

/** @param {{ stored: import("../../lib/live.js").Query }} props */
export function Editor({ stored }) {
  // What has been typed outlasts the variable, and any error in reading it.
  const last = useRef();
  if (stored.data) last.current = stored.data;
  else if (last.current && stored.error?.status === 404)
    last.current = { ...last.current, Items: {}, ModifyIndex: 0 };
  return loaded({ ...stored, data: last.current }, (latest) => h(Form, { latest }));
}

export default function NewVariable() {
  const [chosen, [Path]] = [useNamespace(), useParam("path")];
  return loaded(useQuery("/v1/namespaces"), (/** @type {any[]} */ all) => {
    const namespaces = all.map(({ Name }) => Name);
    const Namespace =
      [chosen, "default"].find((name) => namespaces.includes(name)) ?? namespaces[0] ?? "default";
    return h(Form, { latest: { Path, Namespace, ModifyIndex: 0 }, namespaces });
  });
}
