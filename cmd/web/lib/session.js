// Who the user is, what they may do, and which namespace they look at.
import { call, reachable, region, token } from "./api.js";
import { place, setQuery } from "./router.js";
import { remembered, Store, useStore } from "./store.js";

/**
 * @typedef {object} Session
 * @property {any} [settings] the agent's `ui` block, region and version
 * @property {any} [rights] the reply of /v1/acl/rights
 * @property {string} [problem] why a token was dropped, or signing in failed
 * @property {Error} [error] why the rights are not known
 */

const RETRY_MS = 2000;
const RECHECK_MS = 30000;

/** @type {Store<Session>} */
export const session = new Store({});
export const chosenNamespace = remembered("sessionStorage", "namespace");

/** The namespace that lists are to show, or "*" for all. */
export const useNamespace = () => useStore(chosenNamespace) || "*";

/** @param {Session} changes */
export function updateSession(changes) {
  const next = { ...session.value, ...changes };
  if (JSON.stringify(next) !== JSON.stringify(session.value)) session.set(next);
}

/** @type {ReturnType<typeof setTimeout>} */
let nextCheck;

async function check() {
  const secret = token.value;
  let delay = RECHECK_MS;
  try {
    const [rights, settings] = await Promise.all([
      call("GET", "/v1/acl/rights"),
      session.value.settings ?? call("GET", "/ui/settings.json"),
    ]);
    if (secret === token.value) updateSession({ rights, settings, error: undefined });
  } catch (/** @type {any} */ error) {
    delay = RETRY_MS;
    if (secret !== token.value) return;
    if (error.status === 403 && secret && !region.value) {
      updateSession({ problem: "Your token has expired or was revoked." });
      token.set("");
    } else {
      updateSession({ error });
    }
  }
  clearTimeout(nextCheck);
  nextCheck = setTimeout(check, delay);
}

/**
 * Keeps the token only if the cluster knows it.
 * @param {string} secret
 */
export async function signIn(secret) {
  if (!/^[!-~]+$/.test(secret)) throw new Error("That is not the secret of a token.");
  const rights = await call("GET", "/v1/acl/rights", { secret }).catch((error) => {
    throw error.status === 403 ? new Error("The cluster knows no such token, or it has expired.") : error;
  });
  token.set(secret);
  updateSession({ rights, problem: undefined });
}

/** @param {string} oneTimeSecret from `drover ui -authenticate` */
async function exchange(oneTimeSecret) {
  setQuery({ ott: "" });
  try {
    const body = { OneTimeSecretID: oneTimeSecret };
    token.set((await call("POST", "/v1/acl/token/onetime/exchange", { body, secret: "" })).Token.SecretID);
  } catch (/** @type {any} */ error) {
    const reason = error.status === 403 ? "it was used already, or has expired." : error.message;
    updateSession({ problem: `The one-time token did not sign you in: ${reason}` });
  }
}

/** An address that is copied must lead to the same region. */
function showRegion() {
  if ((place.value.query.region ?? "") !== region.value) setQuery({ region: region.value });
}

/** Links from the command line name their region and namespace, which then stay chosen. */
function adoptScope() {
  const { query } = place.value;
  if (query.region) region.set(query.region);
  else showRegion();
  if (query.namespace) chosenNamespace.set(query.namespace === "*" ? "" : query.namespace);
}

export async function startSession() {
  adoptScope();
  place.listen(adoptScope);
  region.listen(showRegion);
  if (place.value.query.ott) await exchange(place.value.query.ott);
  token.listen(check);
  region.listen(check);
  reachable.listen((isBack) => isBack && check());
  check();
}
