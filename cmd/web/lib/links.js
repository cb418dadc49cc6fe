// The address of each kind of page. They are Nomad's, so that its links and bookmarks keep working.
import { url } from "./router.js";

/** @type {(id: string, namespace: string, tab?: string) => string} */
export const jobPage = (id, namespace, tab) => url`/ui/jobs/${id}@${namespace}` + (tab ? url`/${tab}` : "");
/** @param {string} id */
export const allocPage = (id) => url`/ui/allocations/${id}`;
/** @param {string} id */
export const nodePage = (id) => url`/ui/clients/${id}`;
/** @param {string} id */
export const evalPage = (id) => url`/ui/evaluations/${id}`;
/** @param {string} id */
export const deploymentPage = (id) => url`/ui/deployments/${id}`;
/** @type {(name: string, namespace: string) => string} */
export const queuePage = (name, namespace) => url`/ui/queues/${name}@${namespace}`;
export const SIGN_IN_PAGE = "/ui/settings/tokens";

/**
 * Splits the "name@namespace" of an address.
 * @param {string} text
 * @param {string} [fallback] the namespace of a bare name
 * @returns {[string, string]}
 */
export function splitNamespace(text, fallback) {
  const at = text.lastIndexOf("@");
  if (at > 0) return [text.slice(0, at), text.slice(at + 1)];
  return [text, fallback && fallback !== "*" ? fallback : "default"];
}
