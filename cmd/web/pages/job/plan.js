// What submitting a job would do.
import { number, plural, toDate } from "../../lib/format.js";
import { h } from "../../lib/view.js";
import { Diff } from "../../parts/diff.js";
import { Card, Notice } from "../../parts/layout.js";
import { PlacementFailures } from "../../parts/placement.js";
import { Tag, Time } from "../../parts/values.js";

const EFFECTS = {
  Place: ["to create", "good"],
  Canary: ["as canaries", "busy"],
  InPlaceUpdate: ["to update in place", "busy"],
  DestructiveUpdate: ["to replace", "warn"],
  Migrate: ["to move", "warn"],
  Stop: ["to stop", "bad"],
  Ignore: ["left as they are", "idle"],
};

/** @param {[string, Record<string, number>]} group its name and its DesiredUpdates */
const effectsOn = ([name, counts]) =>
  h(
    "div.row",
    h("strong", name),
    Object.entries(EFFECTS).map(
      ([field, [words, tone]]) => counts[field] > 0 && h(Tag, { tone }, `${number(counts[field])} ${words}`),
    ),
  );

/** @param {{ plan: any, title: string, actions: import("../../lib/view.js").View }} props */
export function Plan({ plan, title, actions }) {
  const evicted = plan.Annotations?.PreemptedAllocs ?? [];
  const victims = [...new Set(evicted.map((alloc) => alloc.JobID))].join(", ");
  return [
    h(
      Card,
      { title, actions },
      Object.entries(plan.Annotations?.DesiredTGUpdates ?? {}).map(effectsOn),
      h(PlacementFailures, { failures: plan.FailedTGAllocs }),
      evicted.length > 0 &&
        h(Notice, { tone: "warn" }, `It evicts ${plural(evicted.length, "allocation")} of ${victims}.`),
      plan.Warnings && h(Notice, { tone: "warn" }, plan.Warnings),
      !plan.FailedTGAllocs && h("p.toned.good", "Everything can be placed."),
      toDate(plan.NextPeriodicLaunch) &&
        h("p", "Its next launch is ", h(Time, { at: plan.NextPeriodicLaunch }), "."),
    ),
    h(Card, { title: plan.Diff.Type === "Added" ? "A new job" : "Changes" }, h(Diff, { diff: plan.Diff })),
  ];
}
