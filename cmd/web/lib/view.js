// A small virtual DOM with function components and hooks.
//
//     const Counter = ({ label }) => {
//       const [count, setCount] = useState(0);
//       return h("button.primary", { onclick: () => setCount(count + 1) }, label, count);
//     };
import { arrange, createElement, updateProps } from "./dom.js";

/** @typedef {import("./dom.js").Props} Props */
/** @typedef {any} View what `h` gives, text, a number, a list of views, or nothing: null, undefined or a boolean */

/**
 * A view that is on the page.
 * @typedef {object} Mounted
 * @property {ViewNode} node
 * @property {Mounted} [host] the nearest element around it
 * @property {any} [dom] of an element or a text
 * @property {Mounted[]} children
 * @property {any[]} hooks
 */

const TEXT = "#text";
const LIST = "#list";

class ViewNode {
  /**
   * @param {string | Function} type
   * @param {Props} props
   * @param {View[]} children
   */
  constructor(type, props, children) {
    this.type = type;
    this.props = props;
    this.children = children;
  }
}

/**
 * Describes an element, as "tag.class.class", or a component, which gets the rest as `children`.
 * @param {string | Function} type
 * @param {...any} rest props, if the first is a plain object, and then children
 * @returns {View}
 */
export function h(type, ...rest) {
  const props = rest[0]?.constructor === Object ? { ...rest.shift() } : {};
  if (typeof type === "function") return new ViewNode(type, { ...props, children: rest }, []);
  const [tag, ...classes] = type.split(".");
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new ViewNode(tag || "div", props, rest);
}

/** @param {View} view */
function toNode(view) {
  if (view instanceof ViewNode) return view;
  if (Array.isArray(view)) return new ViewNode(LIST, {}, view);
  if (view == null || view === "" || typeof view === "boolean") return new ViewNode(LIST, {}, []);
  return new ViewNode(TEXT, { text: String(view) }, []);
}

/** @type {Set<Mounted>} */
const stale = new Set();
/** @type {(() => void)[]} */
const effects = [];
/** @type {Mounted} */
let rendering;
let hookIndex = 0;

/**
 * @param {Mounted} mounted
 * @returns {Node[]}
 */
function nodesIn(mounted) {
  return mounted.children.flatMap((child) => child.dom ?? nodesIn(child));
}

/** @param {Mounted} mounted */
function unmount(mounted) {
  mounted.dom?.remove();
  mounted.host = undefined;
  for (const hook of mounted.hooks) hook.cleanup?.();
  mounted.children.forEach(unmount);
}

/**
 * A child keeps its state while it has the same type, and the same key or else position.
 * @param {Mounted} parent
 * @param {View[]} views
 */
function updateChildren(parent, views) {
  /** @type {(node: ViewNode, position: number) => string | number} */
  const identity = (node, position) => (node.props.key == null ? position : String(node.props.key));
  const known = new Map(parent.children.map((child, at) => [identity(child.node, at), child]));
  const unused = new Set(parent.children);
  const host = parent.dom ? parent : parent.host;
  parent.children = views.map(toNode).map((node, at) => {
    const old = known.get(identity(node, at));
    const child = old?.node.type === node.type && unused.delete(old) ? old : undefined;
    return update(child ?? { node, host, children: [], hooks: [] }, node);
  });
  unused.forEach(unmount);
}

/**
 * A component that fails takes only its own part of the page with it.
 * @param {Mounted} mounted
 * @param {Function} component
 */
function call(mounted, component) {
  stale.delete(mounted);
  rendering = mounted;
  hookIndex = 0;
  try {
    return component(mounted.node.props);
  } catch (error) {
    console.error(error);
    return h("p.notice.bad", { role: "alert" }, `This cannot be shown: ${error}`);
  }
}

/**
 * @param {Mounted} mounted
 * @param {ViewNode} node
 */
function update(mounted, node) {
  const previous = mounted.dom ? mounted.node.props : {};
  mounted.node = node;
  if (typeof node.type === "function") {
    updateChildren(mounted, [call(mounted, node.type)]);
  } else if (node.type === LIST) {
    updateChildren(mounted, node.children);
  } else if (node.type === TEXT) {
    mounted.dom ??= document.createTextNode("");
    if (previous.text !== node.props.text) mounted.dom.data = node.props.text;
  } else {
    mounted.dom ??= createElement(node.type, mounted.host?.dom);
    updateChildren(mounted, node.children);
    arrange(mounted.dom, nodesIn(mounted));
    updateProps(mounted.dom, node.props, previous);
  }
  return mounted;
}

function flush() {
  for (const mounted of stale) {
    stale.delete(mounted);
    if (!mounted.host) continue;
    update(mounted, mounted.node);
    arrange(mounted.host.dom, nodesIn(mounted.host));
  }
  for (const effect of effects.splice(0)) effect();
}

/**
 * @param {View} view
 * @param {Element} element
 */
export function render(view, element) {
  const root = { node: toNode([]), dom: element, children: [], hooks: [] };
  updateChildren(root, [view]);
  arrange(element, nodesIn(root));
  flush();
}

function nextHook() {
  rendering.hooks[hookIndex] ??= {};
  return rendering.hooks[hookIndex++];
}

/**
 * @param {any} hook
 * @param {unknown[] | undefined} inputs
 */
function inputsChanged(hook, inputs) {
  const changed = !hook.inputs || !inputs || inputs.some((input, at) => !Object.is(input, hook.inputs[at]));
  hook.inputs = inputs;
  return changed;
}

/**
 * @template T
 * @param {() => T} compute
 * @param {unknown[]} inputs
 * @returns {T}
 */
export function useMemo(compute, inputs) {
  const hook = nextHook();
  if (inputsChanged(hook, inputs)) hook.value = compute();
  return hook.value;
}

/**
 * A box that lasts as long as the component. As an element's `ref`, it holds the element.
 * @param {any} [initial]
 * @returns {{ current: any }}
 */
export function useRef(initial) {
  return useMemo(() => ({ current: initial }), []);
}

/**
 * @param {any} [initial]
 * @returns {[any, (next: any) => void]} the setter takes a value, or a function of the current one
 */
export function useState(initial) {
  const owner = rendering;
  const box = useRef(initial);
  /** @param {any} next */
  const set = (next) => {
    const value = typeof next === "function" ? next(box.current) : next;
    if (Object.is(value, box.current)) return;
    box.current = value;
    if (stale.size === 0) queueMicrotask(flush);
    stale.add(owner);
  };
  return [box.current, useMemo(() => set, [])];
}

/**
 * Runs once the page shows this render, if an input changed. What it returns undoes it.
 * @param {() => unknown} effect
 * @param {unknown[]} [inputs] without them, it runs after every render
 */
export function useEffect(effect, inputs) {
  const owner = rendering;
  const hook = nextHook();
  if (!inputsChanged(hook, inputs)) return;
  effects.push(() => {
    if (!owner.host) return;
    hook.cleanup?.();
    const cleanup = effect();
    hook.cleanup = typeof cleanup === "function" ? cleanup : undefined;
  });
}
