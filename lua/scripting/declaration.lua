--- The script API, declared once. The sandbox enforces this table, and docs/script-reference.md and the
--- LuaLS types are written from it. Types are LuaLS's; `drover.X` is the API's record X unless `classes` has it.
--- It is a promise: entries may be added, but a change to one needs a new `version`.
local MILLISECOND, SECOND = 1000000, 1000000000

--- `{ name, type, doc }`.
---@alias scripting.Field { [1]: string, [2]: string, [3]: string }

---@class scripting.Hook
---@field name string
---@field doc string
---@field subject scripting.Field
---@field returns string? the type of its result; without one it must return nothing
---@field context string names of the members of `ctx` that it has beside `common`
---@field fallback string what happens when it fails
---@field time integer its budget of processor time
---@field patience integer? how long it may take with its waits; without this it cannot wait
---@field acts boolean? its cluster calls may change things

---@class scripting.Declaration
local api = { version = 1, memory_mb = 32 }

--- The table that a script returns.
---@type scripting.Field[]
-- stylua: ignore
api.script = {
  { "name", "string", "Up to 64 lower-case letters, digits and dashes. Scripts run in the order of their names." },
  { "api", "integer", "The version of this API: 1." },
  { "summary", "string?", "One line, for lists." },
  { "config", "table<string, drover.Setting>?", "The settings that the operator can give." },
  { "needs", "string[]?", 'What the operator must grant: `"http"`, and methods such as `"Job.Scale"`.' },
  { "topics", "string[]?", 'With `on_event`: the topics of the event stream, or `"*"` for all.' },
  { "every", "string?", 'With `on_timer`: its period, such as `"30s"`. At least a second.' },
  { "hooks", "drover.Hooks", "Functions, by the name of the hook." },
}

---@type scripting.Hook[]
api.hooks = {
  {
    name = "admit_job",
    doc = "Changes a submitted job in place. The job has its defaults, and what the hook adds is given its own. "
      .. "The ID, namespace and region must stay. A job that was read back can be submitted again, so check "
      .. "before adding.",
    subject = { "job", "drover.Job", "The job." },
    context = "warn operation default_priority max_priority max_count consul_identities vaults",
    fallback = "The job goes on unchanged, with a warning.",
    time = 100 * MILLISECOND,
    patience = 5 * SECOND,
  },
  {
    name = "validate_job",
    doc = "Judges a job that has passed the built-in rules. It also sees the job that a revert or a change of "
      .. "count would make.",
    subject = { "job", "drover.Job", "A copy of the job." },
    context = "reject warn operation default_priority max_priority max_count vaults",
    fallback = "The job is refused or, with `-fail-open`, accepted with a warning.",
    time = 100 * MILLISECOND,
    patience = 5 * SECOND,
  },
  {
    name = "filter_node",
    doc = "Keeps a group's new allocations off a node, by rejecting it. What runs there already stays. It is "
      .. "called for each node of the job's pool, and all those calls share one budget.",
    subject = { "node", "drover.Candidate", "The node. Do not change it." },
    context = "reject job group",
    fallback = "The script removes no node.",
    time = SECOND,
  },
  {
    name = "score_node",
    doc = "Returns how much a group prefers a node, from -1 to 1; nothing is 0. That is added to the node's "
      .. "score as an affinity is. It is called for each node that no filter has rejected, within one budget.",
    subject = { "node", "drover.Candidate", "The node. Do not change it." },
    returns = "number?",
    context = "job group",
    fallback = "The script adds to no score.",
    time = SECOND,
  },
  {
    name = "reconcile",
    doc = "Decides what to place, stop and update. Return `ctx.proposal` with changes to wrap the built-in rule, "
      .. "an outcome of your own to replace it, or nothing to agree. A stopped job never comes here.",
    subject = { "situation", "drover.Situation", "The job and its allocations." },
    returns = "drover.Outcome?",
    context = "proposal effect",
    fallback = "The proposal stands.",
    time = SECOND,
    patience = 2 * SECOND,
  },
  {
    name = "gate_promotion",
    doc = "Holds back the promotion of canaries, by rejecting it. A promotion by hand is refused, and an automatic "
      .. "one is asked about again every five seconds.",
    subject = { "deployment", "drover.Deployment", "The deployment." },
    context = "reject job",
    fallback = "The promotion goes ahead.",
    time = 100 * MILLISECOND,
    patience = 10 * SECOND,
  },
  {
    name = "on_event",
    doc = "Reacts to each event of the script's `topics`, in order. After a change of leader, the last few may "
      .. "come again.",
    subject = { "event", "drover.Event", "As the event stream gives it." },
    context = "",
    fallback = "The event is passed over.",
    time = 100 * MILLISECOND,
    patience = 30 * SECOND,
    acts = true,
  },
  {
    name = "on_timer",
    doc = "Runs on the leader whenever the clock reaches a multiple of `every`. A turn that falls in an election, "
      .. "or in the turn before it, is left out.",
    subject = { "due", "integer", "The time of this turn." },
    context = "",
    fallback = "It runs again at its next turn.",
    time = SECOND,
    patience = 30 * SECOND,
    acts = true,
  },
  {
    name = "deliver_events",
    doc = "Delivers a batch of events for a sink that names this script. Reject the batch to be given it again.",
    subject = { "events", "drover.Event[]", "From old to new." },
    context = "reject sink lines gap",
    fallback = "The batch comes again, after a pause.",
    time = SECOND,
    patience = 30 * SECOND,
    acts = true,
  },
}

--- The members of `ctx` that every hook has, and those of every hook that can wait.
api.common, api.waiting = "config now region log", "http call"

---@type scripting.Field[]
-- stylua: ignore
api.context = {
  { "config", "table<string, any>", "The script's settings, with their defaults. Reading any other is an error." },
  { "now", "integer", "When the hook was called, in nanoseconds since 1970." },
  { "region", "string", "The servers' region." },
  { "log", "fun(self: drover.Context, format: string, ...: any)", "Adds a line to `script logs`, as `print` does." },
  { "reject", "fun(self: drover.Context, format: string, ...: any)", "Refuses the subject, and says why. The hook carries on." },
  { "warn", "fun(self: drover.Context, format: string, ...: any)", "Warns whoever submits the job." },
  { "http", "fun(self: drover.Context, request: drover.HttpRequest): drover.HttpResponse?, string?",
    "Sends a request to an origin that is granted. Any status is a response; a failure is `nil, message`." },
  { "call", "fun(self: drover.Context, method: string, request: table?): any, string?, integer?",
    "Calls a method that is granted, as the SDK does. A failure is `nil, message, status`." },
  { "operation", '"register"|"plan"|"validate"|"revert"|"scale"', "What is being done with the job." },
  { "default_priority", "integer", "The servers' `job_default_priority`." },
  { "max_priority", "integer", "The servers' `job_max_priority`." },
  { "max_count", "integer", "The servers' `job_max_count`." },
  { "consul_identities", "table<string, { service: table?, task: table? }>?", "The servers' `service_identity` and `task_identity`, by Consul cluster." },
  { "vaults", "table<string, table>?", "The servers' enabled Vault clusters by name, each with its default `identity`." },
  { "job", "drover.Job", "The job. In `filter_node` and `score_node` it has only the group in hand." },
  { "group", "drover.TaskGroup", "The group that is being placed." },
  { "proposal", "drover.Outcome", "What the built-in rule, and the scripts before this one, would do." },
  { "effect", 'fun(self: drover.Context, alloc: drover.Member): "none"|"in-place"|"destructive"',
    "What it takes to bring an allocation to the job's version." },
  { "sink", "string", "The sink's name." },
  { "lines", "string[]", "The same events, each as JSON." },
  { "gap", "{ From: integer, To: integer }?", "The indexes, just before this batch, whose events are lost." },
}

--- Lua's own globals that a script has. `string` lacks `dump`, and `setmetatable` refuses `__gc` and `__mode`.
api.globals = "assert error getmetatable ipairs math next pairs pcall print rawequal rawget rawlen rawset require "
  .. "select setmetatable string table tonumber tostring type utf8 xpcall"

--- What `require` gives. One that is `outside` runs beyond the sandbox, on copies of its arguments.
---@type { name: string, doc: string, outside: boolean?, members: scripting.Field[] }[]
-- stylua: ignore
api.libraries = {
  { name = "drover.cron", doc = "Cron expressions, as periodic jobs have them.", members = {
    { "parse", "fun(expression: string): table<string, table[]>?, string?", "Gives the items of each field, or says what is wrong." },
  } },
  { name = "drover.hmac", doc = "Signatures.", outside = true, members = {
    { "sha256", "fun(key: string, text: string): string", "HMAC-SHA256, in hexadecimal." },
  } },
  { name = "drover.json", doc = "JSON, with exact integers.", outside = true, members = {
    { "encode", "fun(value: any): string", "Writes keys in order. An empty table is `{}`." },
    { "decode", "fun(text: string): any, string?", "A failure is `nil, message`." },
    { "array", "fun(list: table?): table", "Gives a copy that is written as a list even when it is empty." },
    { "null", "lightuserdata", "JSON's null." },
  } },
  { name = "drover.location", doc = "Places in a job, for errors and warnings.", members = {
    { "root", "fun(ctx: drover.Context): drover.Location", "The job itself." },
    { "quote", "fun(text: string): string", "Quotes a user's text, on one line." },
  } },
  { name = "drover.regexp", doc = "Regular expressions in Go's syntax.", outside = true, members = {
    { "check", "fun(pattern: string): boolean, string?", "Whether it is valid, and if not, why." },
    { "match", "fun(pattern: string, text: string): string[]?", "The groups of the first match, with all of it at 0. A bad pattern raises an error." },
  } },
  { name = "drover.time", doc = "Times and durations, which are integer nanoseconds.", outside = true, members = {
    { "SECOND", "integer", "A second." },
    { "MINUTE", "integer", "A minute." },
    { "HOUR", "integer", "An hour." },
    { "format_duration", "fun(duration: integer): string", 'Writes one as a job file does: "1m30s".' },
    { "parse_duration", "fun(text: string): integer?, string?", "Reads one." },
    { "has_zone", "fun(name: string): boolean", 'Whether the server knows a zone such as "Europe/Berlin".' },
    { "date", "fun(moment: integer, zone: string?): drover.Date", "The calendar's view of a time, in UTC or in a zone." },
  } },
}

api.classes = require("scripting.classes")

---@type table<string, scripting.Hook>
api.hook = {}
for _, hook in ipairs(api.hooks) do
  api.hook[hook.name] = hook
end

--- The names of all the members of a hook's `ctx`.
---@param hook scripting.Hook
---@return string[]
function api.context_of(hook)
  local names = {}
  for name in table.concat({ api.common, hook.context, hook.patience and api.waiting }, " "):gmatch("%S+") do
    names[#names + 1] = name
  end
  return names
end

return api
