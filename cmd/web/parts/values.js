// Small displays of single values.
import { number, percent, relative, shortId, toDate } from "../lib/format.js";
import { Store, useStore } from "../lib/store.js";
import { h } from "../lib/view.js";

/** @typedef {import("../lib/view.js").View} View */
/** @typedef {"good" | "busy" | "warn" | "bad" | "idle"} Tone */

/** @type {Record<string, string>} */
const STATUSES = {
  good: "running ready healthy successful success passing alive eligible leader stable",
  busy: "pending starting initializing deploying canary",
  warn: "blocked queued waiting paused draining ineligible degraded unknown disconnected leaving",
  bad: "failed failure lost down unhealthy critical error expired",
};

/** @param {string} status */
export const toneOf = (status) =>
  Object.keys(STATUSES).find((tone) => STATUSES[tone].split(" ").includes(status)) ?? "idle";

/** @param {{ value: string, tone?: Tone, title?: string }} props */
export const Status = ({ value, tone, title }) =>
  h("span.status", { class: tone ?? toneOf(value), title }, value);

/** @param {{ tone?: Tone, title?: string, children: View }} props */
export const Tag = ({ tone, title, children }) => h("span.tag", { class: tone, title }, children);

/**
 * The start of an ID, as a link if it has a page.
 * @param {{ id?: string, page?: (id: string) => string }} props
 */
export const Id = ({ id, page }) =>
  id ? h(page ? "a.mono" : "span.mono", { href: page?.(id), title: id }, shortId(id)) : h("span.muted", "–");

const clock = new Store(0);
setInterval(() => clock.set(Date.now()), 5000);

/**
 * How long ago, kept current.
 * @param {{ at: number | string | null | undefined }} props nanoseconds since the epoch, or RFC 3339
 */
export function Time({ at }) {
  useStore(clock);
  const date = toDate(at);
  if (!date) return h("span.muted", "–");
  return h("time", { datetime: date.toISOString(), title: date.toLocaleString() }, relative(date));
}

/**
 * A share of a capacity, which changes colour as it fills.
 * @param {{ used: number, total: number, label?: string, format?: (value: number) => string }} props
 */
export function Meter({ used, total, label, format = number }) {
  const share = total > 0 ? used / total : 0;
  const text = `${format(used)} of ${format(total)}`;
  const tone = share > 0.95 ? "bad" : share > 0.8 ? "warn" : "busy";
  return h(
    "div.meter",
    { title: text },
    label && h("div.meter-text", h("strong", label), h("span.muted", text), h("span", percent(used, total))),
    h(
      "div.bar",
      { role: "img", "aria-label": text },
      h("span", { class: tone, style: { width: `${Math.min(100, 100 * share)}%` } }),
    ),
  );
}

/**
 * Counts side by side, each in the colour of its label's status.
 * @param {{ parts: { label: string, count: number, tone?: Tone }[], legend?: boolean }} props
 */
export function Breakdown({ parts, legend }) {
  const shown = parts.filter((part) => part.count > 0).map((part) => ({ tone: toneOf(part.label), ...part }));
  const text = shown.map((part) => `${number(part.count)} ${part.label}`).join(", ") || "none";
  return h(
    "div.breakdown",
    h(
      "div.bar",
      { role: "img", "aria-label": text, title: text },
      shown.map((part) => h("span", { class: part.tone, style: { "flex-grow": part.count } })),
    ),
    legend &&
      h(
        "div.legend",
        shown.map((part) =>
          h("span", { class: part.tone }, h("strong", number(part.count)), ` ${part.label}`),
        ),
      ),
  );
}

/** @param {{ text: string }} props */
export const Code = ({ text }) => h("pre.code", { tabindex: 0 }, text);
