// A node's meta, which can be changed, and its attributes.
import { put } from "../../lib/api.js";
import { useQuery } from "../../lib/live.js";
import { useParam } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action, Field, Search } from "../../parts/controls.js";
import { Card, Empty } from "../../parts/layout.js";
import { Pairs } from "../../parts/pairs.js";
import { Tag } from "../../parts/values.js";

const ROUTE = "/v1/client/metadata";

/** @param {{ node: any }} props */
export function Meta({ node }) {
  const params = { node_id: node.ID };
  const isUp = node.Status === "ready";
  // The node itself knows at once what the servers hear of some seconds later.
  const own = useQuery(isUp && ROUTE, params, { every: 5000 }).data;
  const terms = {
    needs: { node: "write" },
    unavailable: !isUp && "Only the node can change it, and it is not ready.",
  };
  /** @type {(name: string, value: string | null) => Promise<unknown>} */
  const set = (name, value) => put(ROUTE, { Meta: { [name]: value } }, params);
  /** @param {string} [initial] */
  const valueField = (initial) =>
    h(Field, {
      label: "Value",
      name: "value",
      rows: 2,
      initial,
      hint: "It outlasts a restart of the agent.",
    });
  const add = h(Action, {
    ...terms,
    label: "Add",
    confirm: {
      title: `Add meta to ${node.Name}`,
      label: "Save",
      body: [h(Field, { label: "Name", name: "name", required: true }), valueField()],
    },
    run: ({ name, value }) => set(name, value),
    done: "The meta is saved.",
  });
  /** @type {(name: string, value: string) => any} */
  const actions = (name, value) => [
    h(Action, {
      ...terms,
      label: "Edit",
      class: "small",
      confirm: { title: `Edit ${name}`, label: "Save", body: valueField(value) },
      run: (values) => set(name, values.value),
      done: "The meta is saved.",
    }),
    h(Action, {
      ...terms,
      label: "Unset",
      class: "small danger",
      confirm: {
        title: `Unset ${name}?`,
        body: "Jobs with a constraint on it may no longer be placed here.",
      },
      run: () => set(name, null),
      done: `${name} is unset.`,
    }),
  ];
  /** @type {(value: string, name: string) => any} */
  const show = (value, name) => [
    h("span.mono.lines", value),
    " ",
    own?.Dynamic?.[name] != null &&
      h(Tag, { title: "Set while the agent ran, not by its configuration" }, "dynamic"),
  ];
  const empty = h(
    Empty,
    { title: "No meta", icon: "list" },
    "Jobs can choose nodes by it, with a constraint.",
  );
  return h(
    Card,
    { title: "Meta", actions: add },
    h(Pairs, { map: own?.Meta ?? node.Meta, show, actions, empty }),
  );
}

/** @param {{ node: any }} props */
export function Attributes({ node }) {
  const [search] = useParam("search");
  return h(
    Card,
    { title: "Attributes", actions: h(Search, { label: "Search attributes" }) },
    h(Pairs, { map: node.Attributes, search, empty: h(Empty, { title: "No attribute matches" }) }),
  );
}
