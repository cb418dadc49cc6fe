// Goes to any page, job, node or allocation by a part of its name or the start of its ID.
import { request } from "../lib/api.js";
import { allocPage, deploymentPage, evalPage, jobPage, nodePage } from "../lib/links.js";
import { pause, useWhileVisible } from "../lib/live.js";
import { may } from "../lib/rights.js";
import { navigate } from "../lib/router.js";
import { h, useEffect, useState } from "../lib/view.js";
import { Modal } from "../parts/dialog.js";
import { Icon } from "../parts/icon.js";
import { MENU } from "../routes.js";

/** @typedef {{ label: string, detail?: string, icon: string, href: string }} Found */

const TYPING_MS = 120;
const MOST_OF_A_KIND = 6;

/** @type {Record<string, { icon: string, page: (id: string) => string }>} */
const BY_ID = {
  allocs: { icon: "allocation", page: allocPage },
  nodes: { icon: "node", page: nodePage },
  evals: { icon: "evaluation", page: evalPage },
  deployment: { icon: "deployment", page: deploymentPage },
};

/**
 * The search routes look at only the first few objects, so names are found in lists.
 * @param {string} text
 * @param {AbortSignal} signal
 * @returns {Promise<Found[]>}
 */
async function lookUp(text, signal) {
  /** @type {(method: string, path: string, options: object) => Promise<any>} */
  const read = async (method, path, options) => (await request(method, path, { ...options, signal })).json();
  const params = { namespace: "*", per_page: MOST_OF_A_KIND, search: text };
  const body = { Prefix: text, Context: "all" };
  const [jobs, nodes, ids] = await Promise.all([
    may({ namespace: "list-jobs" }) ? read("GET", "/v1/browse/jobs", { params }) : [],
    may({ node: "read" }) ? read("GET", "/v1/browse/nodes", { params }) : [],
    /^[\da-f][\da-f-]{3,}$/.test(text)
      ? read("PUT", "/v1/search", { body, params: { namespace: "*" } })
      : { Matches: {} },
  ]);
  return [
    ...(jobs ?? []).map(({ ID, Name, Namespace }) => ({
      label: Name,
      detail: Namespace,
      icon: "job",
      href: jobPage(ID, Namespace),
    })),
    ...(nodes ?? []).map(({ ID, Name, Datacenter }) => ({
      label: Name,
      detail: Datacenter,
      icon: "node",
      href: nodePage(ID),
    })),
    ...Object.entries(BY_ID).flatMap(([context, { icon, page }]) =>
      (ids.Matches?.[context] ?? [])
        .slice(0, MOST_OF_A_KIND)
        .map((id) => ({ label: id, detail: icon, icon, href: page(id) })),
    ),
  ];
}

/** @param {{ close: () => void }} props */
export default function Finder({ close }) {
  const [text, setText] = useState("");
  const [answer, setAnswer] = useState({});
  const [position, setPosition] = useState(0);
  const wanted = text.trim().toLowerCase();
  useWhileVisible(
    async (signal) => {
      setPosition(0);
      await pause(TYPING_MS, signal);
      const reply = await (wanted ? lookUp(wanted, signal) : Promise.resolve([])).then(
        (found) => ({ found }),
        (error) => ({ error }),
      );
      if (!signal.aborted) setAnswer({ wanted, ...reply });
    },
    [wanted],
  );
  useEffect(
    () => document.getElementById(`found-${position}`)?.scrollIntoView({ block: "nearest" }),
    [position],
  );
  const isAnswered = answer.wanted === wanted;
  /** @type {Found[]} */
  const found = [
    ...MENU.filter((item) => item.label.toLowerCase().includes(wanted)).map((item) => ({
      ...item,
      href: `/ui${item.path || "/"}`,
    })),
    ...((isAnswered && answer.found) || []),
  ];
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1, Enter: 0 }[event.key];
    if (step === undefined || !found[position]) return;
    event.preventDefault();
    if (step) return setPosition((position + step + found.length) % found.length);
    close();
    navigate(found[position].href);
  };
  const label = "Find a job, a node, a page or an ID";
  return h(
    Modal,
    { label, class: "finder", onclose: close },
    h("input", {
      role: "combobox",
      placeholder: label,
      "aria-label": label,
      "aria-expanded": true,
      "aria-controls": "found",
      "aria-activedescendant": `found-${position}`,
      oninput: (event) => setText(event.target.value),
      onkeydown,
    }),
    h(
      "div.menu",
      { id: "found", role: "listbox", onclick: close },
      found.map((each, at) =>
        h(
          "a.item",
          { id: `found-${at}`, role: "option", href: each.href, "aria-selected": at === position },
          h(Icon, { name: each.icon }),
          h("span.clip", each.label),
          h("span.muted", each.detail),
        ),
      ),
      found.length === 0 &&
        h("p.item", isAnswered ? (answer.error?.message ?? "Nothing matches.") : "Looking…"),
    ),
  );
}
