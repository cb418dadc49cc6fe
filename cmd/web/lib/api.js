// Requests to the agent's HTTP API, with the token and the region that the user chose.
import { withQuery } from "./router.js";
import { remembered, Store } from "./store.js";

/** @typedef {Record<string, any>} Params */
/** @typedef {{ params?: Params, body?: unknown, signal?: AbortSignal, secret?: string }} Options */

export const token = remembered("localStorage", "token");
/** Empty for the agent's own. */
export const region = remembered("sessionStorage", "region");
/** Whether the agent answered the latest request. */
export const reachable = new Store(true);
/** Counts this page's writes, after each of which live queries look again. */
export const writes = new Store(0);

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status 0 if there was no answer
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<Response>} a successful one; anything else throws an ApiError
 */
export async function request(method, path, { params, body, signal, secret = token.value } = {}) {
  const response = await fetch(withQuery(path, { region: region.value, ...params }), {
    method,
    signal,
    cache: "no-store",
    headers: secret ? { "X-Nomad-Token": secret } : {},
    body: body === undefined ? undefined : JSON.stringify(body),
  }).catch((error) => {
    if (signal?.aborted) throw error;
    reachable.set(false);
    throw new ApiError("The agent cannot be reached.", 0);
  });
  reachable.set(true);
  if (!response.ok)
    throw new ApiError((await response.text()).trim() || response.statusText, response.status);
  return response;
}

/**
 * @param {string} method
 * @param {string} path
 * @param {Options} [options]
 * @returns {Promise<any>} the decoded reply
 */
export async function call(method, path, options) {
  const text = await (await request(method, path, options)).text();
  if (method !== "GET") writes.set(writes.value + 1);
  return text ? JSON.parse(text) : null;
}

/** @type {(path: string, params?: Params) => Promise<any>} */
export const get = (path, params) => call("GET", path, { params });
/** @type {(path: string, body?: unknown, params?: Params) => Promise<any>} */
export const put = (path, body, params) => call("PUT", path, { body, params });
/** @type {(path: string, params?: Params) => Promise<any>} */
export const remove = (path, params) => call("DELETE", path, { params });

/**
 * Opens a WebSocket. A browser cannot give it headers, so its first message holds the token.
 * @param {string} path
 * @param {Params} params
 */
export function openSocket(path, params) {
  const target = withQuery(path, { region: region.value, ws_handshake: true, ...params });
  const socket = new WebSocket(location.origin.replace(/^http/, "ws") + target);
  socket.addEventListener("open", () => socket.send(JSON.stringify({ version: 1, auth_token: token.value })));
  return socket;
}

/**
 * A text as a literal of the filter language.
 * @param {string} text
 */
const quote = (text) => JSON.stringify(text);

/**
 * A filter that holds if any of the fields has the text in it, in any case; empty without a text.
 * @param {string[]} fields
 * @param {string} text
 */
export function containing(fields, text) {
  const pattern = quote(`(?i)${text.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}`);
  return text.trim() && fields.map((field) => `${field} matches ${pattern}`).join(" or ");
}
