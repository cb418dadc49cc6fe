import { sentence } from "../lib/format.js";
import { refusal } from "../lib/rights.js";
import { useParam } from "../lib/router.js";
import { h, useEffect, useState } from "../lib/view.js";
import { ask, toast } from "./dialog.js";
import { Icon } from "./icon.js";

/** @typedef {import("../lib/view.js").View} View */

const TYPING_MS = 200;

/**
 * A button that changes something. If it is unavailable it stays focusable, and says why.
 * @param {object} props
 * @param {string} props.label
 * @param {(values: Record<string, any>) => unknown} [props.run] gets the values of the inputs in `confirm.body`
 * @param {string} [props.href] a page to go to instead
 * @param {import("../lib/rights.js").Needs} [props.needs]
 * @param {string | false} [props.unavailable] another reason why it cannot be done
 * @param {{ title: string, body?: View, label?: string }} [props.confirm] asked first
 * @param {string} [props.done] said afterwards
 * @param {string} [props.class] any of "primary", "danger" and "small"
 */
export function Action({ label, run, href, needs, unavailable, confirm, done, class: style }) {
  const [isBusy, setBusy] = useState(false);
  const reason = refusal(needs) || unavailable;
  if (reason) {
    const props = { class: style, "aria-disabled": true, "aria-description": reason, "data-reason": reason };
    return h("button", { type: "button", ...props }, label);
  }
  if (href) return h("a.button", { class: style, href }, label);
  /** @param {Record<string, any>} values */
  const perform = async (values) => {
    await run?.(values);
    if (done) toast(done);
  };
  const onclick = async () => {
    if (confirm) return ask({ label, danger: style?.includes("danger"), ...confirm, run: perform });
    if (isBusy) return;
    setBusy(true);
    await perform({}).catch((error) => toast(sentence(error.message), "bad"));
    setBusy(false);
  };
  return h("button", { type: "button", class: style, onclick, "aria-busy": isBusy }, label);
}

/**
 * A labelled input. `initial` is where its value starts; it takes the attributes of an `input` as well.
 * @param {{ label: string, hint?: View, initial?: any, options?: string[], rows?: number } & Record<string, any>} props
 *   with `options` it is a list to choose from, and with `rows` a text area
 */
export function Field({ label, hint, initial, options, children: _, ...rest }) {
  const [value, setValue] = useState(initial ?? options?.[0]);
  const isBox = rest.type === "checkbox";
  const state = isBox ? "checked" : "value";
  const input = h(
    options ? "select" : rest.rows ? "textarea" : "input",
    { [state]: value, oninput: (event) => setValue(event.target[state]), spellcheck: "false", ...rest },
    options?.map((option) => h("option", option)),
  );
  return h("label.field", { class: isBox && "box" }, h("span", label), input, hint && h("small.muted", hint));
}

/**
 * A search box whose text is a parameter of the address. The key "/" goes to it.
 * @param {{ label: string, param?: string }} props
 */
export function Search({ label, param = "search" }) {
  const [applied, apply] = useParam(param);
  const [typed, setTyped] = useState(applied);
  useEffect(() => setTyped(applied), [applied]);
  useEffect(() => {
    const timer = setTimeout(() => typed !== applied && apply(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  const oninput = (/** @type {any} */ event) => setTyped(event.target.value);
  return h(
    "label.search",
    h(Icon, { name: "search" }),
    h("input", { type: "search", placeholder: label, "aria-label": label, value: typed, oninput }),
  );
}

/**
 * Narrows a list by a parameter of the address.
 * @param {{ label: string, param: string, options: string[] }} props
 */
export function Choice({ label, param, options }) {
  const [value, set] = useParam(param);
  return h(
    "select",
    { "aria-label": label, value, onchange: (event) => set(event.target.value) },
    h("option", { value: "" }, `${label}: any`),
    options.map((option) => h("option", { value: option }, option)),
  );
}

/** @param {string} text */
async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Without HTTPS there is only the old way.
  const fill = (/** @type {ClipboardEvent} */ event) => {
    event.clipboardData?.setData("text/plain", text);
    event.preventDefault();
  };
  document.addEventListener("copy", fill, { once: true });
  document.execCommand("copy");
}

/** @param {{ text: string, label?: string }} props */
export function Copy({ text, label = "Copy" }) {
  const onclick = () =>
    copy(text).then(
      () => toast("Copied"),
      () => toast("The browser did not allow copying.", "bad"),
    );
  return h(
    "button.plain",
    { type: "button", title: label, "aria-label": label, onclick },
    h(Icon, { name: "copy" }),
  );
}
