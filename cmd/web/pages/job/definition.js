import { useWhileVisible } from "../../lib/live.js";
import { useParam } from "../../lib/router.js";
import { h, useState } from "../../lib/view.js";
import { Copy } from "../../parts/controls.js";
import { Card, loaded } from "../../parts/layout.js";
import { Source } from "../../parts/source.js";
import { coloured } from "../../parts/syntax.js";
import { sourceOf } from "./actions.js";

/** @typedef {{ text: string, variables: string, isStored?: boolean }} JobText */

/**
 * A value that was given with -var, as a line of a file of variables.
 * @param {[string, string]} flag
 */
function assignment([name, value]) {
  const literal = /^[[{]/.test(value) ? value : JSON.stringify(value).replace(/([$%])\{/g, "$1$1{");
  return `${name} = ${literal}`;
}

/** @param {any} job */
const asJson = (job) => JSON.stringify(job, null, 2);

/**
 * The text that the job was submitted as, or else what the cluster stores.
 * @param {any} job
 * @returns {import("../../lib/live.js").Query} whose data is a JobText
 */
export function useSource(job) {
  const [query, setQuery] = useState({});
  /** @type {(submission: any) => JobText} */
  const read = (submission) => {
    if (!submission) return { text: asJson(job), variables: "", isStored: true };
    const flags = Object.entries(submission.VariableFlags ?? {}).map(assignment);
    return { text: submission.Source, variables: [submission.Variables, ...flags].join("\n").trim() };
  };
  useWhileVisible(
    async (signal) => {
      const outcome = await sourceOf(job).then(
        (submission) => ({ data: read(submission) }),
        (error) => ({ ...query, error }),
      );
      if (!signal.aborted) setQuery(outcome);
    },
    [job.JobModifyIndex],
  );
  return query;
}

/** @param {{ job: any }} props */
export default function Definition({ job }) {
  const [view, setView] = useParam("view", "job-spec");
  return loaded(useSource(job), (source) => {
    const isStored = source.isStored || view === "full-definition";
    const text = isStored ? asJson(job) : source.text;
    const actions = [
      !source.isStored && [
        h("button.small", { "aria-pressed": !isStored, onclick: () => setView("job-spec") }, "As written"),
        h(
          "button.small",
          { "aria-pressed": isStored, onclick: () => setView("full-definition") },
          "As stored",
        ),
      ],
      h(Copy, { text }),
    ];
    return [
      h(Card, { title: `Version ${job.Version}`, actions }, h(Source, { text, paint: coloured })),
      !isStored &&
        source.variables &&
        h(Card, { title: "Variables" }, h(Source, { text: source.variables, paint: coloured })),
    ];
  });
}
