// Questions that must be answered, and news that need not be.
import { sentence } from "../lib/format.js";
import { Store, useStore } from "../lib/store.js";
import { h, useEffect, useRef, useState } from "../lib/view.js";
import { Icon } from "./icon.js";
import { Notice } from "./layout.js";

/** @typedef {import("../lib/view.js").View} View */

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {View} [body] may hold inputs, whose values `run` gets by their names
 * @property {string} label of the button that agrees
 * @property {boolean} [danger]
 * @property {(values: Record<string, any>) => unknown} run if it throws, the dialog stays and shows why
 */

const TOAST_MS = 6000;

const question = new Store(/** @type {Question | undefined} */ (undefined));
const toasts = new Store(/** @type {{ key: number, text: string, tone: string }[]} */ ([]));
let toastCount = 0;

/** @param {Question} asked */
export const ask = (asked) => question.set(asked);

/** @param {number} key */
const dismiss = (key) => toasts.set(toasts.value.filter((each) => each.key !== key));

/**
 * @param {string} text
 * @param {import("./values.js").Tone} [tone] only good news leaves by itself
 */
export function toast(text, tone = "good") {
  const key = ++toastCount;
  toasts.set([...toasts.value.slice(-3), { key, text, tone }]);
  if (tone === "good") setTimeout(() => dismiss(key), TOAST_MS);
}

/**
 * The browser keeps the focus inside it, and closes it on Escape.
 * @param {{ label: string, class?: string, onclose: () => void, children: View }} props
 */
export function Modal({ label, children, ...rest }) {
  const ref = useRef();
  useEffect(() => {
    const opener = /** @type {HTMLElement | null} */ (document.activeElement);
    ref.current.showModal();
    return () => opener?.focus();
  }, []);
  /** @param {Event} event */
  const onmousedown = (event) => event.target === ref.current && ref.current.close();
  return h("dialog", { ...rest, ref, onmousedown, "aria-label": label }, children);
}

/** @param {{ asked: Question }} props */
function Asking({ asked }) {
  const [state, setState] = useState({});
  const close = () => question.value === asked && question.set(undefined);
  /** @param {any} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (state.isBusy) return;
    setState({ isBusy: true });
    try {
      await asked.run(Object.fromEntries(new FormData(event.target)));
      close();
    } catch (error) {
      setState({ error });
    }
  };
  return h(
    Modal,
    { label: asked.title, onclose: close },
    h(
      "form.stack",
      { onsubmit },
      h("h2", asked.title),
      typeof asked.body === "string" ? h("p", asked.body) : asked.body,
      state.error && h(Notice, { tone: "bad" }, sentence(state.error.message)),
      h(
        "footer.row",
        h("button", { type: "button", onclick: close }, "Cancel"),
        h(
          "button.primary",
          { class: asked.danger && "danger", "aria-busy": Boolean(state.isBusy) },
          asked.label,
        ),
      ),
    ),
  );
}

export function Overlays() {
  const asked = useStore(question);
  return [
    asked && h(Asking, { key: asked.title, asked }),
    h(
      "div.toasts",
      { "aria-live": "polite" },
      useStore(toasts).map(({ key, text, tone }) =>
        h(
          "div.toast",
          { key, class: tone },
          h("span.lines", text),
          h(
            "button.plain",
            { "aria-label": "Dismiss", onclick: () => dismiss(key) },
            h(Icon, { name: "close" }),
          ),
        ),
      ),
    ),
  ];
}
