import { region, token } from "../lib/api.js";
import { SIGN_IN_PAGE } from "../lib/links.js";
import { useQuery } from "../lib/live.js";
import { navigate, place } from "../lib/router.js";
import { chosenNamespace, session } from "../lib/session.js";
import { remembered, useStore } from "../lib/store.js";
import { h, useEffect, useState } from "../lib/view.js";
import { Icon } from "../parts/icon.js";
import { MENU } from "../routes.js";
import { finding } from "./keyboard.js";

const RARELY = { every: 30000 };
const THEMES = ["", "light", "dark"];
const theme = remembered("localStorage", "theme");

/** The first item of the menu that this page lies under. */
const currentItem = () =>
  MENU.find(({ path }) =>
    path ? `${place.value.path}/`.startsWith(`/ui${path}/`) : place.value.path === "/ui",
  );

/**
 * @param {{ label: string, store: import("../lib/store.js").Store<string>, options: string[][] }} props
 *   each option is a value and its text
 */
function Switcher({ label, store, options }) {
  const value = useStore(store);
  /** @param {any} event */
  const onchange = (event) => {
    // The object on this page belongs to the scope that is being left.
    navigate(`/ui${currentItem()?.path || "/"}`);
    store.set(event.target.value);
  };
  const all = options.some(([known]) => known === value) ? options : [...options, [value, value]];
  const choices = all.map(([each, text]) => h("option", { value: each }, text));
  return all.length > 1 && h("label.switcher", h("span", label), h("select", { value, onchange }, choices));
}

function Switchers() {
  const { rights, settings } = session.value;
  const regions = useQuery("/v1/regions", {}, RARELY).data ?? [];
  const namespaces = useQuery(rights && "/v1/namespaces", {}, RARELY).data ?? [];
  const own = settings?.Region;
  useEffect(() => region.value === own && region.set(""), [own, region.value]);
  return [
    h(Switcher, {
      label: "Region",
      store: region,
      options: [
        ["", own ?? "This agent's"],
        ...regions.flatMap((name) => (name === own ? [] : [[name, name]])),
      ],
    }),
    h(Switcher, {
      label: "Namespace",
      store: chosenNamespace,
      options: [["", "All"], ...namespaces.map(({ Name }) => [Name, Name])],
    }),
  ];
}

function Menu() {
  const sections = [...new Set(MENU.map((item) => item.section))];
  /** @param {import("../routes.js").MenuItem} item */
  const link = (item) =>
    h(
      "a.item",
      { href: `/ui${item.path || "/"}`, "aria-current": item === currentItem() ? "page" : null },
      h(Icon, { name: item.icon }),
      item.label,
    );
  return h(
    "nav.menu",
    { "aria-label": "Main" },
    sections.map((name) => [name && h("h2", name), MENU.filter((item) => item.section === name).map(link)]),
  );
}

function Footer() {
  const { rights, settings } = session.value;
  const chosen = useStore(theme);
  useEffect(() => document.documentElement.setAttribute("data-theme", chosen), [chosen]);
  const nextTheme = () => theme.set(THEMES[(THEMES.indexOf(chosen) + 1) % THEMES.length]);
  const user = rights?.Token?.Name || (token.value ? "Signed in" : "Sign in");
  return h(
    "footer.menu",
    ["Consul", "Vault"].map((name) => {
      const href = settings?.[name]?.BaseUIURL;
      return (
        href &&
        h("a.item", { href, target: "_blank", rel: "noreferrer" }, h(Icon, { name: "external" }), name)
      );
    }),
    h("button.item", { onclick: nextTheme }, h(Icon, { name: "theme" }), `Theme: ${chosen || "system"}`),
    rights?.Enabled && h("a.item", { href: SIGN_IN_PAGE }, h(Icon, { name: "user" }), h("span.clip", user)),
  );
}

export function Sidebar() {
  const [isOpen, setOpen] = useState(false);
  useEffect(() => setOpen(false), [place.value]);
  return h(
    "aside.sidebar",
    { class: isOpen && "open" },
    h(
      "header",
      h("a.brand", { href: "/ui/" }, h("img", { src: "/ui/assets/icon.svg", alt: "" }), "drover"),
      h("span.muted", session.value.settings?.Version),
      h(
        "button.plain.menu-toggle",
        { "aria-label": "Menu", "aria-expanded": isOpen, onclick: () => setOpen(!isOpen) },
        h(Icon, { name: isOpen ? "close" : "list" }),
      ),
    ),
    h(
      "button.find",
      { onclick: () => finding.set(true) },
      h(Icon, { name: "search" }),
      "Find",
      h("kbd", "Ctrl K"),
    ),
    h(Switchers),
    h(Menu),
    h(Footer),
  );
}
