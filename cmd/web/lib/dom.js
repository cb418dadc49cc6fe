// All that the renderer does to elements. Nothing here parses markup, so text can only ever be text.

/** @typedef {Record<string, any>} Props */

const SVG = "http://www.w3.org/2000/svg";
const LIVE_PROPERTIES = ["value", "checked"];
const SAFE_ADDRESS = /^(https?:|blob:|[/?#])/i;

/**
 * @param {string} tag
 * @param {Element} parent
 */
export function createElement(tag, parent) {
  const isDrawing = tag === "svg" || parent.namespaceURI === SVG;
  return isDrawing ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

/**
 * @param {any} element
 * @param {string} name
 * @param {any} value
 * @param {any} previous
 */
function setProp(element, name, value, previous) {
  if (name === "ref") {
    if (value) value.current = element;
  } else if (name.startsWith("on")) {
    element[name] = typeof value === "function" ? value : null;
  } else if (name === "style") {
    for (const key in { ...previous, ...value }) element.style.setProperty(key, value?.[key] ?? "");
  } else if (name.startsWith("aria-") && typeof value === "boolean") {
    element.setAttribute(name, String(value));
  } else if (value == null || value === false || (name === "href" && !SAFE_ADDRESS.test(value))) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : value);
  }
}

/**
 * Call it once the children are in place: a `select` can only take a value that it has an option for.
 * @param {any} element
 * @param {Props} props
 * @param {Props} previous
 */
export function updateProps(element, props, previous) {
  for (const name in { ...previous, ...props }) {
    if (LIVE_PROPERTIES.includes(name)) {
      const value = name === "checked" ? Boolean(props[name]) : String(props[name] ?? "");
      if (element[name] !== value || element.localName === "option") element[name] = value;
    } else if (name !== "key" && props[name] !== previous[name]) {
      setProp(element, name, props[name], previous[name]);
    }
  }
}

/**
 * Puts the nodes in this order, and moves only those that are out of place.
 * @param {Element} parent
 * @param {Node[]} nodes
 */
export function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}
