// Files that only some pages need. A module awaits them at its top, so that it never shows without them.

/** @type {Map<string, Promise<unknown>>} */
const loading = new Map();

/**
 * @param {string} path under /ui/assets: a style sheet, or a script that is not a module
 * @returns {Promise<unknown>}
 */
export function load(path) {
  const address = `/ui/assets/${path}`;
  const promise =
    loading.get(path) ??
    new Promise((onload, reject) => {
      const element = path.endsWith(".css")
        ? Object.assign(document.createElement("link"), { rel: "stylesheet", href: address })
        : Object.assign(document.createElement("script"), { src: address });
      const onerror = () => reject(new Error(`${path} could not be loaded.`));
      document.head.append(Object.assign(element, { onload, onerror }));
    });
  loading.set(path, promise);
  return promise;
}
