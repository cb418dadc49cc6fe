// Tells beforehand what the server would refuse, so that a control can say why it is disabled.
import { session } from "./session.js";

/**
 * Every part that is given must hold. A part lists capabilities, of which one is enough.
 * @typedef {object} Needs
 * @property {boolean} [management]
 * @property {string} [namespace] capabilities in the namespace `in`
 * @property {string} [variables] capabilities on `path` in the namespace `in`
 * @property {string} [in] a namespace; any, if it is "*" or absent
 * @property {string} [path] a variable's; any, if absent
 * @property {string} [node_pool] capabilities on the pool `pool`, or on any if that is absent
 * @property {string} [pool]
 * @property {string} [node]
 * @property {string} [agent]
 * @property {string} [operator]
 * @property {string} [plugin]
 * @property {string} [quota]
 */

const SCOPES = /** @type {const} */ ([
  "namespace",
  "node_pool",
  "node",
  "agent",
  "operator",
  "plugin",
  "quota",
]);

/**
 * How many characters of a name a pattern leaves to its stars; Infinity if it does not match.
 * @param {string} pattern
 * @param {string} name
 */
function distance(pattern, name) {
  const parts = pattern.split("*");
  const source = parts.map((part) => part.replace(/\W/g, "\\$&")).join(".*");
  if (pattern === name) return -1;
  return new RegExp(`^${source}$`).test(name) ? name.length - parts.join("").length : Infinity;
}

/**
 * As on the server, only the closest rule counts.
 * @param {{ Name: string, Capabilities: string[] | null }[]} grants in the order of their names
 * @param {string | undefined} name without one, any rule will do
 * @param {string} wanted
 */
function allows(grants, name, wanted) {
  const applying = name
    ? grants
        .filter((grant) => distance(grant.Name, name) < Infinity)
        .sort((a, b) => distance(a.Name, name) - distance(b.Name, name))
        .slice(0, 1)
    : grants;
  return applying.some(
    ({ Capabilities: held }) =>
      held && !held.includes("deny") && wanted.split(" ").some((c) => held.includes(c)),
  );
}

/**
 * @param {Needs} [needs]
 * @returns {string} why the user may not; empty if they may
 */
export function refusal(needs) {
  const { rights } = session.value;
  if (!needs || rights?.Unlimited) return "";
  if (needs.management) return "This needs a management token.";
  const namespace = needs.in === "*" ? undefined : needs.in;
  const who = rights?.Token ? "Your token lacks" : "Sign in with a token that has";
  const where = namespace ? `the namespace “${namespace}”` : "a namespace";
  /** @type {(scope: string) => any[]} */
  const grantsOf = (scope) => (rights?.Grants ?? []).filter((grant) => grant.Scope === scope);
  for (const scope of SCOPES) {
    const wanted = needs[scope];
    if (!wanted || allows(grantsOf(scope), { namespace, node_pool: needs.pool }[scope], wanted)) continue;
    const [first] = wanted.split(" ");
    return scope === "namespace" ? `${who} ${first} in ${where}.` : `${who} ${scope}:${first}.`;
  }
  if (!needs.variables) return "";
  const path = namespace && needs.path;
  const grants = grantsOf("variables")
    .filter((grant) => !namespace || distance(grant.Name, namespace) < Infinity)
    .map((grant) => ({ ...grant, Name: `${grant.Name}/${grant.Path}` }));
  if (allows(grants, path && `${namespace}/${path}`, needs.variables)) return "";
  return `${who} ${needs.variables} on ${path ? `“${path}”` : "variables"} in ${where}.`;
}

/** @param {Needs} [needs] */
export const may = (needs) => !refusal(needs);
