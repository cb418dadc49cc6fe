// Data that keeps itself up to date.
//
// A browser gives all its tabs six connections to a host, so waiting on one is rationed. The window that has
// the focus holds up to three blocking queries. Other queries poll, and look again at once when one of those
// three sees a change. A hidden tab asks for nothing.
import { ApiError, reachable, region, request, token, writes } from "./api.js";
import { navigate, withQuery } from "./router.js";
import { Store, useStore } from "./store.js";
import { useEffect, useState } from "./view.js";

/**
 * @typedef {object} Query
 * @property {any} [data] undefined until it has come; it stays while the agent is away
 * @property {ApiError} [error]
 * @property {string} [nextToken] where the next page starts
 * @property {number} [index]
 */

const MOST_BLOCKING = 3;
const POLL_MS = 2000;
/** Rests between reads, so that a busy cluster is not read at the rate at which it changes. */
const REST_MS = 800;
const REST_PER_KB_MS = 4;
/** A browser takes a moment to cancel a request, and meanwhile still reports its reply. */
const CANCEL_MS = 100;

const readAttention = () => (document.hidden ? "hidden" : document.hasFocus() ? "focused" : "visible");
const attention = new Store(readAttention());
for (const name of ["visibilitychange", "focus", "blur", "pageshow"]) {
  addEventListener(name, () => attention.set(readAttention()));
}
// A page that is kept for the back button would keep its connections too.
addEventListener("pagehide", () => attention.set("hidden"));

const changes = new Store(0);
let blocking = 0;
/** The path of the page whose object is being deleted. */
const doomed = new Store("");

/**
 * Deletes what the page shows, and goes to another. Its queries rest meanwhile, or they would report it missing.
 * @param {() => Promise<unknown>} deletion
 * @param {string} address
 */
export async function leaveAfter(deletion, address) {
  const here = location.pathname;
  doomed.set(here);
  try {
    await new Promise((resolve) => setTimeout(resolve, CANCEL_MS));
    await deletion();
    if (location.pathname === here) navigate(address);
  } finally {
    doomed.set("");
  }
}

/**
 * Ends after a time, when one of the stores changes, or with the signal.
 * @param {number} milliseconds
 * @param {AbortSignal} signal
 * @param {Store<any>[]} [stores]
 * @returns {Promise<void>}
 */
export function pause(milliseconds, signal, stores = []) {
  return new Promise((resolve) => {
    const finish = () => {
      clearTimeout(timer);
      for (const stop of stops) stop();
      signal.removeEventListener("abort", finish);
      resolve();
    };
    const timer = setTimeout(finish, signal.aborted ? 0 : milliseconds);
    const stops = stores.map((store) => store.listen(finish));
    signal.addEventListener("abort", finish);
  });
}

/**
 * @param {string} address
 * @param {number | undefined} every
 * @param {AbortSignal} signal
 * @param {(change: (query: Query) => Query) => void} report
 */
async function follow(address, every, signal, report) {
  let index = 0;
  let last;
  while (!signal.aborted) {
    const mayBlock = () => index > 0 && !every && attention.value === "focused" && blocking < MOST_BLOCKING;
    const blocks = mayBlock();
    const writesBefore = writes.value;
    try {
      blocking += Number(blocks);
      const params = blocks ? { index, wait: "50s" } : {};
      const response = await request("GET", address, { params, signal }).finally(() => {
        blocking -= Number(blocks);
      });
      const text = await response.text();
      const nextToken = response.headers.get("X-Nomad-NextToken") ?? "";
      index = Number(response.headers.get("X-Nomad-Index"));
      if (text + nextToken !== last) {
        last = text + nextToken;
        const data = JSON.parse(text);
        report(() => ({ data, nextToken, index }));
        if (blocks) changes.set(changes.value + 1);
      }
      await pause(REST_MS + (REST_PER_KB_MS * text.length) / 1024, signal, [writes]);
    } catch (failure) {
      if (signal.aborted) return;
      const error = failure instanceof ApiError ? failure : new ApiError(String(failure), 0);
      const isPassing = error.status === 0 || error.status >= 429;
      index = 0;
      last = undefined;
      report((query) => ({ ...(isPassing ? query : {}), error }));
      await pause(isPassing ? POLL_MS : 5 * POLL_MS, signal, [reachable, writes]);
      continue;
    }
    if (!mayBlock() && writes.value === writesBefore) {
      await pause(every ?? POLL_MS, signal, every ? [writes] : [changes, writes]);
    }
  }
}

/**
 * Runs something that holds a connection, such as a stream, while the tab can be seen. It starts again when
 * an input, the token or the region changes, and when the tab comes back.
 * @param {(signal: AbortSignal) => unknown} run
 * @param {unknown[]} inputs
 */
export function useWhileVisible(run, inputs) {
  const isHidden = useStore(attention) === "hidden";
  useEffect(() => {
    if (isHidden) return;
    const controller = new AbortController();
    Promise.resolve(run(controller.signal)).catch(
      (error) => controller.signal.aborted || console.error(error),
    );
    return () => controller.abort();
  }, [isHidden, useStore(token), useStore(region), ...inputs]);
}

/**
 * Reads a route, and renders again whenever its reply changes.
 * @param {string | false | null | undefined} path without one, nothing is read
 * @param {import("./api.js").Params} [params]
 * @param {{ every?: number, keep?: boolean }} [options] `every` polls at that many milliseconds; `keep` shows
 *   the last reply until that to new params has come
 * @returns {Query}
 */
export function useQuery(path, params, { every, keep } = {}) {
  const address = path ? withQuery(path, params) : "";
  const subject = [useStore(token), useStore(region), keep ? path : address].join(" ");
  const [state, setState] = useState({});
  /** @type {(held: any) => Query} */
  const current = (held) => (held.subject === subject ? held.query : {});
  const rests = useStore(doomed) === location.pathname;
  useWhileVisible(
    (signal) =>
      address &&
      !rests &&
      follow(address, every, signal, (change) => {
        if (!signal.aborted) setState((held) => ({ subject, query: change(current(held)) }));
      }),
    [address, rests, useStore(attention)],
  );
  return current(state);
}
