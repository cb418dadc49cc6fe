// The frame of a page, and its states: loading, empty and failed.
import { sentence } from "../lib/format.js";
import { SIGN_IN_PAGE } from "../lib/links.js";
import { refusal } from "../lib/rights.js";
import { h, useEffect, useState } from "../lib/view.js";
import { Icon } from "./icon.js";

/** @typedef {import("../lib/view.js").View} View */
/** @typedef {{ label: string, href: string, current?: boolean }} Link */

/**
 * @param {object} props
 * @param {string} props.title
 * @param {Link[]} [props.crumbs] the pages above this one
 * @param {View} [props.badges] beside the title
 * @param {View} [props.summary] under the title
 * @param {View} [props.actions]
 * @param {(Link | false)[]} [props.tabs]
 * @param {View} props.children
 */
export function Page({ title, crumbs, badges, summary, actions, tabs, children }) {
  useEffect(() => {
    document.title = `${title} · drover`;
  }, [title]);
  useEffect(() => {
    // On a phone the tabs scroll sideways.
    const current = /** @type {HTMLElement | null} */ (document.querySelector(".tabs [aria-current]"));
    current?.parentElement?.scrollTo(current.offsetLeft - innerWidth / 2, 0);
  }, [location.pathname]);
  /** @type {(link: Link | false) => View} */
  const anchor = (link) =>
    link && h("a", { href: link.href, "aria-current": link.current ? "page" : null }, link.label);
  return h(
    "div.page",
    h(
      "header.page-head",
      crumbs && h("nav.crumbs", { "aria-label": "Breadcrumbs" }, crumbs.map(anchor)),
      h("div.page-title", h("div.row", h("h1", title), badges), actions && h("div.row", actions)),
      summary && h("div.page-summary", summary),
      tabs && h("nav.tabs", { "aria-label": "Sections" }, tabs.map(anchor)),
    ),
    children,
  );
}

/**
 * A table that is a direct child reaches the card's edges; anything else is padded.
 * @param {{ title?: View, actions?: View, children: View }} props
 */
export const Card = ({ title, actions, children }) =>
  h("section.card", (title || actions) && h("header", h("h2", title), h("div.row", actions)), children);

/**
 * Named values. Those that are absent are left out.
 * @param {{ items: Record<string, View> }} props
 */
export const Facts = ({ items }) =>
  h(
    "dl.facts",
    Object.entries(items).map(
      ([name, value]) => (value || value === 0) && h("div", h("dt", name), h("dd", value)),
    ),
  );

/** @param {{ label: string, value: View, href?: string, children: View }} props */
export const Stat = ({ label, value, href, children }) =>
  h(href ? "a.stat" : "div.stat", { href }, h("span.muted", label), h("strong.figure", value), children);

/** @param {{ tone?: import("./values.js").Tone, children: View }} props */
export const Notice = ({ tone = "busy", children }) =>
  h("div.notice", { class: tone, role: tone === "bad" ? "alert" : "status" }, children);

/** @param {{ title: string, icon?: import("./icon.js").IconName, children: View }} props */
export const Empty = ({ title, icon = "search", children }) =>
  h("div.empty", h(Icon, { name: icon }), h("h3", title), h("div", children));

/** @param {{ reason: string }} props */
const Denied = ({ reason }) =>
  h(
    Empty,
    { title: "Not allowed", icon: "lock" },
    h("p", reason),
    h("a.button", { href: SIGN_IN_PAGE }, "Sign in"),
  );

/**
 * Shows its children only to those who have the rights.
 * @param {{ needs?: import("../lib/rights.js").Needs, children: View }} props
 */
export function Guard({ needs, children }) {
  const reason = refusal(needs);
  return reason ? h(Denied, { reason }) : children;
}

/** @param {{ error: Error & { status?: number } }} props */
export function Problem({ error }) {
  if (error.status === 403) return h(Denied, { reason: "Your token does not let you see this." });
  if (error.status === 404) {
    return h(Empty, { title: sentence(error.message) }, "It may have been removed, or be in another region.");
  }
  return h(
    Empty,
    { title: "This could not be loaded", icon: "warning" },
    h("p.lines", sentence(error.message)),
  );
}

export const Loading = () => h("div.loading", { role: "status", "aria-label": "Loading" });

/**
 * @param {import("../lib/live.js").Query} query
 * @param {(data: any) => View} show called once there is data; until then the query's state is shown
 * @returns {View}
 */
export function loaded(query, show) {
  if (query.data !== undefined) return show(query.data);
  return query.error ? h(Problem, { error: query.error }) : h(Loading);
}

/** @typedef {() => Promise<{ default: Function }>} Loader */

/** @type {Map<Loader, Function>} */
const components = new Map();

/**
 * Shows the default export of a module that is fetched when it is first needed.
 * @param {{ load: Loader, props?: object }} props `load` must be the same function at each render
 */
export function Lazy({ load, props }) {
  const [outcome, setOutcome] = useState({});
  useEffect(() => {
    if (components.has(load)) return;
    load()
      .then((module) => components.set(load, module.default))
      .then(
        () => setOutcome({}),
        (error) => setOutcome({ load, error }),
      );
  }, [load]);
  const component = components.get(load);
  if (component) return h(component, { ...props });
  if (outcome.load !== load) return h(Loading);
  // A browser never asks twice for a module that it failed to fetch.
  const reload = h("button", { onclick: () => location.reload() }, "Reload");
  return h(
    Empty,
    { title: "This could not be loaded", icon: "warning" },
    h("p", outcome.error.message),
    reload,
  );
}
