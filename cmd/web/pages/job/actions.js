// What can be done to a job as a whole, and to the count of a group.
import { get, put, remove } from "../../lib/api.js";
import { jobPage } from "../../lib/links.js";
import { leaveAfter } from "../../lib/live.js";
import { navigate, url } from "../../lib/router.js";
import { h } from "../../lib/view.js";
import { Action, Field } from "../../parts/controls.js";
import { isParent } from "../../parts/job_table.js";

/** @type {(job: any, capability: string) => import("../../lib/rights.js").Needs} */
export const toChange = (job, capability) => ({ namespace: `submit-job ${capability}`, in: job.Namespace });

/** @type {(job: any, route: string, body?: object) => Promise<any>} */
export const change = (job, route, body) =>
  put(url`/v1/job/${job.ID}` + route, body, { namespace: job.Namespace });

/**
 * The text that a version was made from, if it was kept.
 * @param {any} job
 * @returns {Promise<any>}
 */
export async function sourceOf(job) {
  const params = { namespace: job.Namespace, version: job.Version, optional: true };
  const submission = await get(url`/v1/job/${job.ID}/submission`, params);
  return submission.Source ? submission : undefined;
}

/**
 * Stopping a job turned its scaling policies off, so they are taken from the last version that ran.
 * @param {any} job
 */
async function start(job) {
  const { Versions } = await get(url`/v1/job/${job.ID}/versions`, { namespace: job.Namespace });
  const ran = Versions.find((version) => !version.Stop) ?? job;
  const TaskGroups = job.TaskGroups.map((group) => {
    const before = ran.TaskGroups.find((each) => each.Name === group.Name)?.Scaling;
    return group.Scaling && before
      ? { ...group, Scaling: { ...group.Scaling, Enabled: before.Enabled } }
      : group;
  });
  await change(job, "", {
    Job: { ...job, Stop: false, TaskGroups },
    Submission: await sourceOf(job),
    EnforceIndex: true,
    JobModifyIndex: job.JobModifyIndex,
  });
}

/** @param {string} text */
const toBase64 = (text) =>
  btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));

/** @param {{ job: any }} props */
function Dispatch({ job }) {
  const { MetaRequired, MetaOptional, Payload } = job.ParameterizedJob;
  const keys = [...(MetaRequired ?? []), ...(MetaOptional ?? [])];
  const body = [
    keys.map((key) => {
      const required = MetaRequired?.includes(key);
      return h(Field, {
        label: key,
        name: `meta.${key}`,
        required,
        placeholder: required ? "" : (job.Meta?.[key] ?? "optional"),
      });
    }),
    Payload !== "forbidden" &&
      h(Field, { label: "Payload", name: "payload", rows: 4, required: Payload === "required" }),
  ];
  /** @param {Record<string, string>} values */
  const run = async (values) => {
    const Meta = Object.fromEntries(
      keys.map((key) => [key, values[`meta.${key}`]]).filter(([, value]) => value),
    );
    const reply = await change(job, "/dispatch", { Meta, Payload: toBase64(values.payload ?? "") });
    navigate(jobPage(reply.DispatchedJobID, job.Namespace));
  };
  const needs = { namespace: "dispatch-job", in: job.Namespace };
  return h(Action, {
    label: "Dispatch",
    class: "primary",
    needs,
    confirm: { title: `Dispatch ${job.Name}`, body },
    run,
  });
}

/** @param {{ job: any }} props */
export function JobActions({ job }) {
  const path = url`/v1/job/${job.ID}`;
  const namespace = job.Namespace;
  const consequence = isParent(job) ? "It launches no more jobs." : "All its allocations are stopped.";
  const register = toChange(job, "register-job");
  return [
    !job.ParentID && h(Action, { label: "Edit", href: jobPage(job.ID, namespace, "edit"), needs: register }),
    !job.Stop &&
      h(Action, {
        label: "Stop",
        class: "danger",
        needs: toChange(job, "deregister-job purge-job"),
        confirm: {
          title: `Stop ${job.Name}?`,
          body: `${consequence} You can start it again.`,
          label: "Stop the job",
        },
        run: () => remove(path, { namespace }),
      }),
    (job.Stop || job.Status === "dead") &&
      h(Action, {
        label: "Purge",
        class: "danger",
        needs: toChange(job, "purge-job"),
        confirm: {
          title: `Purge ${job.Name}?`,
          body: "The job and all its versions are forgotten for good.",
        },
        run: () => leaveAfter(() => remove(path, { namespace, purge: true }), "/ui/jobs"),
        done: `Purged ${job.Name}`,
      }),
    job.Stop && h(Action, { label: "Start", class: "primary", needs: register, run: () => start(job) }),
    !job.Stop && job.ParameterizedJob && !job.Dispatched && h(Dispatch, { job }),
    !job.Stop &&
      job.Periodic &&
      (!job.ParameterizedJob || job.Dispatched) &&
      h(Action, {
        label: "Launch now",
        class: "primary",
        needs: toChange(job, "dispatch-job force-periodic-job"),
        run: () => change(job, "/periodic/force"),
        done: "Launched",
      }),
  ];
}

/** @param {{ job: any, group: any }} props */
export function Scale({ job, group }) {
  const { Min: min = 0, Max: max } = group.Scaling ?? {};
  const hint =
    max === undefined ? `It is ${group.Count} now.` : `Its scaling policy allows ${min} to ${max}.`;
  const body = h(Field, {
    label: "Count",
    name: "count",
    type: "number",
    initial: group.Count,
    required: true,
    min,
    max,
    hint,
  });
  return h(Action, {
    label: "Scale",
    class: "small",
    needs: toChange(job, "scale-job"),
    unavailable: job.Stop && "The job is stopped.",
    confirm: { title: `Scale ${group.Name}`, body },
    run: ({ count }) =>
      change(job, "/scale", {
        Count: Number(count),
        Target: { Group: group.Name },
        Message: "scaled in the web UI",
      }),
  });
}
