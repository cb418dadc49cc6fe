import { useEffect, useState } from "./view.js";

/**
 * A value that the whole page shares.
 * @template T
 */
export class Store {
  /** @type {Set<(value: T) => void>} */
  #listeners = new Set();

  /** @param {T} value */
  constructor(value) {
    this.value = value;
  }

  /** @param {T} value */
  set(value) {
    if (Object.is(value, this.value)) return;
    this.value = value;
    for (const listener of [...this.#listeners]) listener(value);
  }

  /**
   * @param {(value: T) => void} listener
   * @returns {() => void} what stops it
   */
  listen(listener) {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

/**
 * Gives the store's value, and renders the component again when it changes.
 * @template T
 * @param {Store<T>} store
 * @returns {T}
 */
export function useStore(store) {
  const [, setSeen] = useState(store.value);
  useEffect(() => {
    setSeen(store.value);
    return store.listen(setSeen);
  }, [store]);
  return store.value;
}

/**
 * A text that the browser keeps between visits, if it lets pages keep anything.
 * @param {"localStorage" | "sessionStorage"} area local storage is shared by all tabs
 * @param {string} name
 */
export function remembered(area, name) {
  const key = `drover.${name}`;
  const store = new Store("");
  try {
    const storage = window[area];
    store.set(storage.getItem(key) ?? "");
    store.listen((value) => (value ? storage.setItem(key, value) : storage.removeItem(key)));
    addEventListener("storage", () => store.set(storage.getItem(key) ?? ""));
  } catch {
    // Storage is switched off, so the value lasts as long as the page.
  }
  return store;
}
