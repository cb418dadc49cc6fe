// Writing a job, seeing its plan, and running it.
import { put, region } from "../../lib/api.js";
import { load } from "../../lib/assets.js";
import { sentence } from "../../lib/format.js";
import { jobPage } from "../../lib/links.js";
import { navigate, url } from "../../lib/router.js";
import { h, useEffect, useMemo, useRef, useState } from "../../lib/view.js";
import { Action } from "../../parts/controls.js";
import { Card, Notice } from "../../parts/layout.js";
import { coloured } from "../../parts/syntax.js";
import { Plan } from "./plan.js";

await load("styles/jobs.css");

/** @typedef {import("./definition.js").JobText} JobText */

const EXAMPLE = `job "hello" {
  group "web" {
    count = 2

    network {
      port "http" {}
    }

    task "server" {
      driver = "docker"

      config {
        image   = "busybox:1"
        command = "httpd"
        args    = ["-f", "-p", "\${NOMAD_PORT_http}"]
        ports   = ["http"]
      }
    }
  }
}
`;

/** What was being written, by job, so that a look at another page does not lose it. */
const drafts = new Map();

/**
 * @param {JobText} source
 * @param {string} namespace
 * @returns {Promise<{ Job: any, Submission: object }>}
 */
async function parse({ text, variables }, namespace) {
  if (text.trimStart().startsWith("{")) {
    const parsed = JSON.parse(text);
    return { Job: parsed.Job ?? parsed, Submission: { Source: text, Format: "json" } };
  }
  const Job = await put("/v1/jobs/parse", { JobHCL: text, Variables: variables }, { namespace });
  return { Job, Submission: { Source: text, Variables: variables, Format: "hcl2" } };
}

/**
 * The job's own namespace and region come before those that are chosen.
 * @param {JobText} source
 * @param {string} namespace
 */
async function rehearse(source, namespace) {
  const { Job, Submission } = await parse(source, namespace);
  if (!Job.ID) throw new Error("The job has no ID.");
  const hasRegion = Job.Region && Job.Region !== "global";
  const scope = { namespace: Job.Namespace || namespace, region: hasRegion ? Job.Region : region.value };
  const plan = await put(url`/v1/job/${Job.ID}/plan`, { Job, Diff: true }, scope);
  return { Job, Submission, scope, plan };
}

/**
 * The index of the plan makes sure that what was shown is what happens.
 * @param {Awaited<ReturnType<typeof rehearse>>} rehearsal
 */
async function submit({ Job, Submission, scope, plan }) {
  const body = { Job, Submission, EnforceIndex: true, JobModifyIndex: plan.JobModifyIndex };
  await put("/v1/jobs", body, scope).catch((error) => {
    const isOutdated = error.message.includes("Enforcing job modify index");
    throw isOutdated
      ? new Error("The job has changed since this plan was made. Go back and plan again.")
      : error;
  });
  region.set(scope.region);
  navigate(jobPage(Job.ID, scope.namespace));
}

/** @param {{ line: string }} props */
const Line = ({ line }) =>
  h(
    "div",
    useMemo(() => coloured(line), [line]),
  );

/** @param {{ label: string, text: string, onchange: (text: string) => void, lines: number, hint: string }} props */
function TextEditor({ label, text, onchange, lines, hint }) {
  // The text area is clear, and lies over a coloured copy of its text, which gives it its size.
  const copy = text.split("\n").map((line) => h(Line, { line }));
  return h(
    "div.editor.flush",
    { style: { "--lines": lines } },
    h("pre", { "aria-hidden": true }, copy),
    h("textarea", {
      "aria-label": label,
      placeholder: hint,
      value: text,
      wrap: "off",
      spellcheck: "false",
      autocapitalize: "off",
      oninput: (event) => onchange(event.target.value),
    }),
  );
}

/** @param {{ source: JobText, namespace: string, editing?: string }} props `editing` is the ID of a job that exists */
export function Editor({ source, namespace, editing }) {
  const draftKey = useRef([region.value, namespace, editing, source.text].join(" ")).current;
  const [draft, setDraft] = useState(drafts.get(draftKey) ?? source);
  const [{ rehearsal, error }, setOutcome] = useState({});
  const picker = useRef();
  useEffect(() => drafts.set(draftKey, draft), [draft]);
  useEffect(() => scrollTo(0, 0), [rehearsal, error]);
  const problem = error && h(Notice, { tone: "bad" }, sentence(error.message));

  if (rehearsal) {
    const { Job, scope, plan } = rehearsal;
    const run = () =>
      submit(rehearsal).then(
        () => drafts.delete(draftKey),
        (error) => setOutcome({ rehearsal, error }),
      );
    const needs = { namespace: "submit-job register-job", in: scope.namespace };
    const actions = [
      h("button", { onclick: () => setOutcome({}) }, "Back"),
      h(Action, { label: "Run", class: "primary", needs, run }),
    ];
    const isOther = editing && (Job.ID !== editing || scope.namespace !== namespace);
    return [
      problem,
      isOther && h(Notice, { tone: "warn" }, `This is another job than ${editing}, which is left as it is.`),
      h(Plan, { plan, title: `Plan for ${Job.ID} in ${scope.namespace}`, actions }),
    ];
  }

  const setText = (/** @type {string} */ text) => setDraft({ ...draft, text });
  const actions = [
    !draft.text && h("button", { onclick: () => setText(EXAMPLE) }, "Start from an example"),
    h("input", {
      type: "file",
      hidden: true,
      ref: picker,
      onchange: (event) => event.target.files[0]?.text().then(setText),
    }),
    h("button", { onclick: () => picker.current.click() }, "Open a file"),
    h(Action, {
      label: "Plan",
      class: "primary",
      needs: { namespace: "submit-job plan-job" },
      unavailable: !draft.text.trim() && "Write or paste a job first.",
      run: () =>
        rehearse(draft, namespace).then(
          (rehearsal) => setOutcome({ rehearsal }),
          (error) => setOutcome({ error }),
        ),
    }),
  ];
  return [
    problem,
    h(
      Card,
      { title: "Definition", actions },
      h(TextEditor, {
        label: "Job definition",
        text: draft.text,
        onchange: setText,
        lines: 20,
        hint: "Paste a job, in HCL or JSON",
      }),
    ),
    h(
      Card,
      { title: "Variables" },
      h(TextEditor, {
        label: "Variables",
        text: draft.variables,
        onchange: (variables) => setDraft({ ...draft, variables }),
        lines: 3,
        hint: 'name = "value"',
      }),
    ),
  ];
}
