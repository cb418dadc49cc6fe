// Every page, and the menu. A page's module is fetched on its first visit; its default export gets the
// parts of the path as props.

/**
 * @typedef {object} Route
 * @property {string} path under /ui, in the form that the router's `match` takes; the first that fits is shown
 * @property {import("./parts/layout.js").Loader} load
 * @property {import("./lib/rights.js").Needs} [needs] in the chosen namespace; without them the reason is shown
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
  { path: "/queues/:name?", load: () => import("./pages/queues.js") },
  { path: "/allocations", needs: { namespace: "read-job" }, load: () => import("./pages/allocations.js") },
  { path: "/allocations/:id/*rest", load: () => import("./pages/allocation/index.js") },
  { path: "/exec/:name/:group?/:task?", load: () => import("./pages/allocation/exec.js") },
  { path: "/clients", needs: { node: "read" }, load: () => import("./pages/node/list.js") },
  { path: "/clients/pools/:name?", load: () => import("./pages/node/pools.js") },
  { path: "/clients/:id/:tab?", needs: { node: "read" }, load: () => import("./pages/node/index.js") },
  { path: "/quotas/:name?", load: () => import("./pages/quotas.js") },
  { path: "/snapshots", needs: { operator: "read" }, load: () => import("./pages/snapshots.js") },
  { path: "/moves", needs: { namespace: "read-job" }, load: () => import("./pages/moves.js") },
  { path: "/topology", needs: { node: "read" }, load: () => import("./pages/topology.js") },
  { path: "/servers/:name?/:tab?", needs: { node: "read" }, load: () => import("./pages/servers.js") },
  {
    path: "/variables/new",
    needs: { variables: "write" },
    load: () => import("./pages/variables/editor.js"),
  },
  { path: "/variables/var/*rest", load: () => import("./pages/variables/index.js") },
  {
    path: "/variables(?:/path)?/*folder",
    needs: { variables: "list" },
    load: () => import("./pages/variables/list.js"),
  },
  { path: "/(?:storage|csi)(?:/volumes|/plugins)?", load: () => import("./pages/storage/list.js") },
  { path: "/(?:storage|csi)/volumes/:kind?/:name", load: () => import("./pages/storage/volume.js") },
  {
    path: "/(?:storage|csi)/plugins/:id/:tab?",
    needs: { plugin: "read" },
    load: () => import("./pages/storage/plugin.js"),
  },
  { path: "/scripts", needs: { operator: "read" }, load: () => import("./pages/scripts/list.js") },
  {
    path: "/scripts/:name/:tab?",
    needs: { operator: "read" },
    load: () => import("./pages/scripts/script.js"),
  },
  { path: "/sinks/:name?", needs: { operator: "read" }, load: () => import("./pages/scripts/sinks.js") },
  {
    path: "/(?:administration|access-control)/namespaces/:name?",
    load: () => import("./pages/namespaces.js"),
  },
  { path: "/(?:administration|access-control)/:kind?/:id?", load: () => import("./pages/access/index.js") },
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
  { section: "Workloads", label: "Allocations", path: "/allocations", icon: "allocation", key: "a" },
  { section: "Workloads", label: "Deployments", path: "/deployments", icon: "deployment", key: "d" },
  { section: "Workloads", label: "Evaluations", path: "/evaluations", icon: "evaluation", key: "e" },
  { section: "Workloads", label: "Queues", path: "/queues", icon: "list", key: "q" },
  { section: "Cluster", label: "Nodes", path: "/clients", icon: "node", key: "n" },
  { section: "Cluster", label: "Topology", path: "/topology", icon: "topology", key: "t" },
  { section: "Cluster", label: "Moves", path: "/moves", icon: "move" },
  { section: "Cluster", label: "Servers", path: "/servers", icon: "server", key: "s" },
  { section: "Cluster", label: "Quotas", path: "/quotas", icon: "gauge" },
  { section: "Storage", label: "Variables", path: "/variables", icon: "key", key: "v" },
  { section: "Storage", label: "Volumes", path: "/storage", icon: "volume" },
  { section: "Storage", label: "Snapshots", path: "/snapshots", icon: "clock" },
  { section: "Administration", label: "Scripts", path: "/scripts", icon: "code" },
  { section: "Administration", label: "Sinks", path: "/sinks", icon: "send" },
  { section: "Administration", label: "Namespaces", path: "/administration/namespaces", icon: "folder" },
  { section: "Administration", label: "Access control", path: "/administration", icon: "shield" },
];
