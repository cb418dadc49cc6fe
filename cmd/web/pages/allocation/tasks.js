// What the pages of an allocation share.
import { allocPage } from "../../lib/links.js";
import { navigate, url } from "../../lib/router.js";
import { h } from "../../lib/view.js";

/**
 * @typedef {object} Task
 * @property {string} name
 * @property {any} spec from the job
 * @property {any} state from the node; empty before its first report
 * @property {any} resources
 */

/**
 * @param {any} alloc
 * @returns {Task[]} the main ones first
 */
export function tasksOf(alloc) {
  /** @type {any[]} */
  const specs = alloc.Job.TaskGroups.find((group) => group.Name === alloc.TaskGroup).Tasks;
  return specs
    .toSorted((a, b) => Number(Boolean(a.Lifecycle)) - Number(Boolean(b.Lifecycle)))
    .map((spec) => ({
      name: spec.Name,
      spec,
      state: alloc.TaskStates?.[spec.Name] ?? {},
      resources: alloc.AllocatedResources?.Tasks?.[spec.Name],
    }));
}

/**
 * A node that is lost has not said that its tasks ended.
 * @param {any} alloc
 * @param {Task} task
 */
export const isRunning = (alloc, task) =>
  task.state.State === "running" && ["running", "pending"].includes(alloc.ClientStatus);

/** @type {(id: string, task: string, tab?: string) => string} */
export const taskPage = (id, task, tab) => allocPage(id) + url`/${task}` + (tab ? `/${tab}` : "");

/** @param {{ alloc: any, task: Task, tab: string }} props */
export function TaskChoice({ alloc, task, tab }) {
  const onchange = (/** @type {any} */ event) =>
    navigate(taskPage(alloc.ID, event.target.value, tab) + location.search);
  const options = tasksOf(alloc).map(({ name }) => h("option", { value: name }, name));
  return options.length > 1 && h("select", { "aria-label": "Task", value: task.name, onchange }, options);
}
