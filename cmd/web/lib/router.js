// The address bar. Links are plain `a` elements; those under /ui are followed without a reload.
import { Store, useStore } from "./store.js";

/** @typedef {{ path: string, query: Record<string, string> }} Place */

/** @returns {Place} */
const read = () => ({
  path: location.pathname.replace(/\/+$/, ""),
  query: Object.fromEntries(new URLSearchParams(location.search)),
});

export const place = new Store(read());

/**
 * @param {string} path
 * @param {Record<string, any>} [query] empty values are left out, and a list repeats its name
 */
export function withQuery(path, query = {}) {
  const search = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value != null && value !== "") search.append(name, value);
  }
  return search.size ? `${path}${path.includes("?") ? "&" : "?"}${search}` : path;
}

/**
 * A template tag that escapes each value as one segment of a path: url`/v1/job/${id}`.
 * @param {TemplateStringsArray} parts
 * @param {...(string | number)} values
 */
export function url(parts, ...values) {
  return String.raw(parts, ...values.map((value) => encodeURIComponent(value)));
}

/**
 * @param {string} address
 * @param {{ replace?: boolean }} [options]
 */
export function navigate(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  place.set(read());
}

/** @param {Record<string, any>} changes to the query of the current address */
export function setQuery(changes) {
  navigate(withQuery(location.pathname, { ...place.value.query, ...changes }), { replace: true });
}

/**
 * State that lives in the address, so that a view can be shared and reloaded.
 * @param {string} name
 * @param {string} [fallback]
 * @returns {[string, (value: string) => void]}
 */
export function useParam(name, fallback = "") {
  const value = useStore(place).query[name] ?? fallback;
  return [value, (next) => setQuery({ [name]: next === fallback ? "" : next })];
}

/**
 * @param {string} pattern segments, where ":name" takes one, ":name?" one or none, and "*name" the rest;
 *   "(?:a|b)" takes either
 * @param {string} path
 * @returns {Record<string, string> | undefined}
 */
export function match(pattern, path) {
  const source = pattern
    .replace(/\/:(\w+)(\??)/g, "(?:/(?<$1>[^/]+))$2")
    .replace(/\/\*(\w+)/, "(?:/(?<$1>.*))?");
  const found = new RegExp(`^${source}$`).exec(path);
  if (!found) return undefined;
  try {
    const entries = Object.entries(found.groups ?? {});
    return Object.fromEntries(entries.map(([name, text]) => [name, decodeURIComponent(text ?? "")]));
  } catch {
    return undefined; // a broken escape names no page
  }
}

export function startRouter() {
  addEventListener("popstate", () => place.set(read()));
  addEventListener("click", (event) => {
    const link = /** @type {Element} */ (event.target).closest("a[href^='/ui']:not([target], [download])");
    if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    navigate(link.getAttribute("href") ?? "");
  });
}
