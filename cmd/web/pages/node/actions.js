// Draining a node, and keeping new allocations from it.
import { put } from "../../lib/api.js";
import { leaveAfter } from "../../lib/live.js";
import { url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action, Field } from "../../parts/controls.js";

const needs = { node: "write" };
const MINUTE = 60e9;

/** @type {Record<string, number>} */
const DEADLINES = {
  "1 hour": 60 * MINUTE,
  "10 minutes": 10 * MINUTE,
  "4 hours": 240 * MINUTE,
  "1 day": 1440 * MINUTE,
  "No deadline": 0,
  "Now: stop everything at once": -1,
};

/** @param {{ node: any }} props */
function Drain({ node }) {
  const path = url`/v1/node/${node.ID}/drain`;
  const body = [
    h(
      "p",
      "It gets no new allocations, and those it has move to other nodes as their jobs' migrate blocks allow.",
    ),
    h(Field, {
      label: "Deadline",
      name: "deadline",
      options: Object.keys(DEADLINES),
      hint: "What is left then is stopped.",
    }),
    h(Field, {
      label: "Start replacements first",
      name: "overlap",
      type: "checkbox",
      initial: node.DrainStrategy?.Overlap,
    }),
    h(Field, {
      label: "Leave system jobs running",
      name: "leave",
      type: "checkbox",
      initial: node.DrainStrategy?.IgnoreSystemJobs,
    }),
    h(Field, {
      label: "Reason",
      name: "message",
      initial: node.Drain ? node.LastDrain?.Meta?.message : "",
      placeholder: "Optional",
    }),
  ];
  const keep = h(Field, { label: "Keep it ineligible", name: "keep", type: "checkbox" });
  return [
    h(Action, {
      label: node.Drain ? "Change drain" : "Drain",
      class: "danger",
      needs,
      confirm: { title: `Drain ${node.Name}?`, body },
      run: ({ deadline, overlap, leave, message }) =>
        put(path, {
          DrainSpec: {
            Deadline: DEADLINES[deadline],
            IgnoreSystemJobs: Boolean(leave),
            Overlap: Boolean(overlap),
          },
          Meta: message ? { message } : undefined,
        }),
      done: `${node.Name} is draining.`,
    }),
    node.Drain &&
      h(Action, {
        label: "Stop drain",
        needs,
        confirm: {
          title: `Stop draining ${node.Name}?`,
          body: [h("p", "What has moved does not come back."), keep],
        },
        run: (values) => put(path, { MarkEligible: !values.keep }),
        done: "The drain is stopped.",
      }),
  ];
}

/** @param {{ node: any }} props */
export function Actions({ node }) {
  const wanted = node.SchedulingEligibility === "eligible" ? "ineligible" : "eligible";
  const question = {
    title: `Mark ${node.Name} ineligible?`,
    body: "Its allocations keep running, and it gets no new ones.",
  };
  return [
    h(Action, {
      label: `Mark ${wanted}`,
      needs,
      unavailable: node.Drain && "It is draining. Stop the drain first.",
      confirm: wanted === "ineligible" ? question : undefined,
      run: () => put(url`/v1/node/${node.ID}/eligibility`, { Eligibility: wanted }),
      done: `${node.Name} is ${wanted}.`,
    }),
    h(Drain, { node }),
    node.Status === "down" &&
      h(Action, {
        label: "Purge",
        class: "danger",
        needs,
        confirm: {
          title: `Purge ${node.Name}?`,
          body: "The cluster forgets it. If it comes back, it registers as new.",
        },
        run: () => leaveAfter(() => put(url`/v1/node/${node.ID}/purge`), "/ui/clients"),
        done: `${node.Name} is purged.`,
      }),
  ];
}
