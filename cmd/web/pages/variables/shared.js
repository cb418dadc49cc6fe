// What the pages about variables share.
import { url } from "../../lib/router.js";

export const LIST = "/ui/variables";

/** @param {string} path */
const escaped = (path) => path.split("/").map(encodeURIComponent).join("/");

/** @param {string} path */
export const variableRoute = (path) => `/v1/var/${escaped(path)}`;
/** @param {{ Path: string, Namespace: string }} variable */
export const variablePage = ({ Path, Namespace }) => `${LIST}/var/${escaped(Path)}${url`@${Namespace}`}`;

/**
 * Links to the list of all variables, and to that of each folder above a path.
 * @param {string} path
 */
export function crumbsOf(path) {
  const folders = path.split("/").slice(0, -1);
  return [
    { label: "Variables", href: LIST },
    ...folders.map((label, at) => ({
      label,
      href: `${LIST}/path/${escaped(folders.slice(0, at + 1).join("/"))}`,
    })),
  ];
}
