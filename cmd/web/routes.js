// Every page, and the menu. A page's module is fetched on its first visit; its default export gets the
// parts of the path as props.

/**
 * @typedef {object} Route
 * @property {string} path under /ui, in the form that the router's `match` takes; the first that fits is shown
 * @property {import("./parts/layout.js").Loader} load
 * @property {import("./lib/rights.js").Needs} [needs] without them the page is not shown; the reason is
 */

/** @type {Route[]} */
export const ROUTES = [
  { path: "", load: () => import("./pages/overview.js") },
  { path: "/settings/*rest", load: () => import("./pages/sign_in.js") },
  { path: "/jobs", needs: { namespace: "list-jobs" }, load: () => import("./pages/jobs.js") },
  { path: "/jobs/run", load: () => import("./pages/job/run.js") },
  { path: "/jobs/:name/:tab?", load: () => import("./pages/job/index.js") },
  { path: "/deployments", needs: { namespace: "read-job" }, load: () => import("./pages/deployments.js") },
  { path: "/deployments/:id", load: () => import("./pages/deployment.js") },
  { path: "/evaluations", needs: { namespace: "read-job" }, load: () => import("./pages/evaluations.js") },
  { path: "/evaluations/:id", load: () => import("./pages/evaluation.js") },
];

/**
 * @typedef {object} MenuItem
 * @property {string} section
 * @property {string} label
 * @property {string} path under /ui
 * @property {import("./parts/icon.js").IconName} icon
 * @property {string} [key] goes there when it is typed after "g"
 */

/** @type {MenuItem[]} */
export const MENU = [
  { section: "", label: "Overview", path: "", icon: "overview", key: "o" },
  { section: "Workloads", label: "Jobs", path: "/jobs", icon: "job", key: "j" },
  { section: "Workloads", label: "Deployments", path: "/deployments", icon: "deployment", key: "d" },
  { section: "Workloads", label: "Evaluations", path: "/evaluations", icon: "evaluation", key: "e" },
];
