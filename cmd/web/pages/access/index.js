import { session } from "../../lib/session.js";
import { h } from "../../lib/view.js";
import { Card, Empty, Guard, Page } from "../../parts/layout.js";
import { NewPolicy, Policies, Policy } from "./policies.js";
import { Role, Roles } from "./roles.js";
import { needs } from "./shared.js";
import { Token, Tokens } from "./tokens.js";

/** @param {{ kind: string, id: string }} props */
export default function Access({ kind, id }) {
  if (!session.value.rights.Enabled) {
    const hint = [
      "Anyone who reaches the API may do anything. Set ",
      h("code", "acl { enabled = true }"),
      " on every agent to change that.",
    ];
    return h(
      Page,
      { title: "Access control" },
      h(Card, h(Empty, { title: "Access control is off", icon: "shield" }, hint)),
    );
  }
  // Nomad's addresses for making one end in "new". Tokens and roles are made in a dialog of their list.
  const isOne = id && id !== "new";
  if (kind === "policies")
    return isOne ? h(Policy, { key: id, id }) : id ? h(Guard, { needs }, h(NewPolicy)) : h(Policies);
  if (kind === "roles") return isOne ? h(Role, { key: id, id }) : h(Roles);
  if (kind === "tokens" || !kind) return isOne ? h(Token, { key: id, id }) : h(Guard, { needs }, h(Tokens));
  return h(Empty, { title: "There is no such page" });
}
