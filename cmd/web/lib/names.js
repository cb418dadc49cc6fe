import { get } from "./api.js";

/**
 * Throws if a list has an item of this name. The routes that create such items also replace them, unasked.
 * @param {string} path of the list
 * @param {string} name
 */
export async function refuseTaken(path, name) {
  const found = (await get(path, { prefix: name })) ?? [];
  if (found.some((/** @type {any} */ item) => item.Name === name))
    throw new Error(`“${name}” exists already.`);
}
