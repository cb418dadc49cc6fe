// The keys that work on every page.
import { navigate } from "../lib/router.js";
import { Store, useStore } from "../lib/store.js";
import { h, useEffect } from "../lib/view.js";
import { Modal } from "../parts/dialog.js";
import { Lazy } from "../parts/layout.js";
import { MENU } from "../routes.js";

/** Whether the finder is open. */
export const finding = new Store(false);
const helping = new Store(false);

const loadFinder = () => import("./finder.js");

const KEYS = [
  ["Ctrl K", "Find anything"],
  ["/", "Search this list"],
  ["j, k", "Next and previous row"],
  ...MENU.flatMap((item) => (item.key ? [[`g ${item.key}`, item.label]] : [])),
];

/** @param {number} step */
function moveBetweenRows(step) {
  const rows = [...document.querySelectorAll("main tr.opens")];
  const current = rows.findIndex((row) => row.contains(document.activeElement));
  rows[Math.max(0, current + step)]?.querySelector("a")?.focus();
}

function search() {
  const box = /** @type {HTMLElement | null} */ (document.querySelector("main input[type=search]"));
  if (box) box.focus();
  else finding.set(true);
}

/** @type {Record<string, () => void>} */
const PLAIN_KEYS = {
  "/": search,
  "?": () => helping.set(true),
  j: () => moveBetweenRows(1),
  k: () => moveBetweenRows(-1),
};

let previousKey = "";

/** @param {KeyboardEvent} event */
function actionOf({ key, ctrlKey, metaKey, altKey, target, defaultPrevented }) {
  const isAfterG = previousKey === "g";
  previousKey = "";
  if (defaultPrevented || altKey || document.querySelector("dialog[open]")) return undefined;
  if (ctrlKey || metaKey) return key === "k" ? () => finding.set(true) : undefined;
  if (/** @type {Element} */ (target).closest("input, textarea, select")) return undefined;
  previousKey = key;
  const item = isAfterG && MENU.find((each) => each.key === key);
  return item ? () => navigate(`/ui${item.path || "/"}`) : PLAIN_KEYS[key];
}

addEventListener("keydown", (event) => {
  const action = actionOf(event);
  if (action) event.preventDefault();
  action?.();
});

export function Keyboard() {
  const isFinding = useStore(finding);
  // Fetched ahead, so that the first keys that are typed into it are not lost.
  useEffect(() => loadFinder().catch(() => {}), []);
  const keys = KEYS.map(([key, meaning]) => h("div.row.spread", meaning, h("kbd", key)));
  return [
    isFinding && h(Lazy, { load: loadFinder, props: { close: () => finding.set(false) } }),
    useStore(helping) &&
      h(Modal, { label: "Keys", onclose: () => helping.set(false) }, h("div.stack", h("h2", "Keys"), keys)),
  ];
}
