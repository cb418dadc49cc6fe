// The frame around every page.
import { reachable, region, token } from "../lib/api.js";
import { match, place } from "../lib/router.js";
import { session, useNamespace } from "../lib/session.js";
import { useStore } from "../lib/store.js";
import { h, useEffect, useRef } from "../lib/view.js";
import { Overlays } from "../parts/dialog.js";
import { Empty, Guard, Lazy, Loading, Page, Problem } from "../parts/layout.js";
import { ROUTES } from "../routes.js";
import { Keyboard } from "./keyboard.js";
import { Sidebar } from "./sidebar.js";

const loadSignIn = () => import("../pages/sign_in.js");

/**
 * @param {string} path
 * @param {string} namespace
 */
function content(path, namespace) {
  const { rights, error } = session.value;
  if (!rights) return error ? h(Problem, { error }) : h(Loading);
  if (!rights.Unlimited && !token.value && !rights.Grants?.length) return h(Lazy, { load: loadSignIn });
  for (const { load, needs, path: pattern } of ROUTES) {
    const props = match(`/ui${pattern}`, path);
    // No state of a page outlives a change of the object, the region or the user that it is about.
    const key = [pattern, Object.values(props ?? {})[0], region.value, token.value].join(" ");
    if (props)
      return h(Guard, { key, needs: needs && { in: namespace, ...needs } }, h(Lazy, { load, props }));
  }
  return h(
    Page,
    { title: "Not found" },
    h(Empty, { title: "There is no such page" }, h("a.button", { href: "/ui/" }, "Go to the overview")),
  );
}

export function App() {
  const { path } = useStore(place);
  for (const store of [token, region]) useStore(store);
  const label = useStore(session).settings?.Label;
  const main = useRef();
  useEffect(() => {
    scrollTo(0, 0);
    if (!main.current.contains(document.activeElement)) main.current.focus({ preventScroll: true });
  }, [path]);
  return [
    h("button.skip", { onclick: () => main.current.focus() }, "Skip to the content"),
    h(Sidebar),
    h(
      "div.content",
      label?.Text &&
        h("div.banner", { style: { background: label.BackgroundColor, color: label.TextColor } }, label.Text),
      !useStore(reachable) &&
        h("div.banner.offline", { role: "alert" }, "The agent cannot be reached. Trying again…"),
      h("main", { ref: main, tabindex: -1 }, content(path, useNamespace())),
    ),
    h(Overlays),
    h(Keyboard),
  ];
}
