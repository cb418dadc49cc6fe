--- What a case of `drover script test` is given: fixtures, stand-ins for the outside, and the servers' own sandbox.
local Sandbox = require("scripting.sandbox")
local admission = require("jobspec.admission")
local files = require("util.files")
local hooks = require("hooks")
local json = require("json")
local manifest = require("scripting.manifest")
local relink = require("scripting.relink")
local schema = require("schema")
local sys = require("core.sys")
local tables = require("util.tables")

---@class scripting.Tester
---@field package source string
---@field package path string of the script
---@field package declared table
---@field package directory string of the fixtures
---@field repeat_for integer? how long each hook is called again and again, for a profile
local Tester = {}
Tester.__index = Tester

---@param fields { source: string, path: string, declared: table, directory: string }
---@return scripting.Tester
function Tester.new(fields)
  return setmetatable(fields, Tester) --[[@as scripting.Tester]]
end

---@param fixture string a file, or HCL with a `{` in it
---@return table job with its defaults
function Tester:job(fixture)
  local text, problem = fixture, nil ---@type string?, string?
  if not fixture:find("{", 1, true) then
    text, problem = files.read(fixture:find("^/") and fixture or self.directory .. "/" .. fixture)
  end
  local spec
  if text then
    spec, problem = require("jobspec").parse(text, { filename = text ~= fixture and fixture or nil })
  end
  local job = require("jobspec.canonical")(spec or error(problem, 2))
  hooks.run("admit_job", job, admission.context())
  return job
end

---@param got any
---@param want any
function Tester.equal(_, got, want)
  if not tables.deep_equal(got, want) then
    error(("got %s, want %s"):format(json.encode(got), json.encode(want)), 2)
  end
end

---@param texts string|string[]
---@param part string
function Tester.contains(_, texts, part)
  local text = type(texts) == "table" and table.concat(texts, "\n") or tostring(texts)
  if not text:find(part, 1, true) then
    error(("%s does not contain %q"):format(json.encode(texts), part), 2)
  end
end

--- Calls the hook, and gives its value.
---@alias scripting.Try fun(subject: any, fields: table, world: table?): scripting.Result

--- How each hook is given its subject, and what that adds to the result.
---@type table<string, fun(try: scripting.Try, subject: any, options: table, result: table, hook: string)>
local DRIVERS = {}

function DRIVERS.admit_job(try, job, options, result, hook)
  local runner = { would = error }
  function runner.call(_, _, _, subject, fields)
    return { errors = {}, warnings = {}, logs = {}, value = try(subject, fields).value }
  end
  local judges =
    require("scripting.judging").new({ [hook] = { { Name = "" } } }, options.operation or "register", runner)
  local admitted, errors = admission.run(schema.type("Job"):copy(job), nil, judges)
  result.job = admitted or error("the built-in rules refuse the job: " .. table.concat(errors, "; "), 0)
end
DRIVERS.validate_job = DRIVERS.admit_job

function DRIVERS.filter_node(try, given, options, result, hook)
  local node = tables.merge({ ID = "node", NodePool = "default", Attributes = {}, Meta = {} }, given)
  local job = options.job or error(hook .. " needs the option `job`", 0)
  local group = not options.group and job.TaskGroups[1] or tables.find(job.TaskGroups, "Name", options.group)
  local fields =
    { job = tables.merge(job, { TaskGroups = { group or error("the job has no such group", 0) } }) }
  local nodes = { edition = 1, count = 1, by_id = { [node.ID] = schema.type("ScriptCandidate"):copy(node) } }
  local verdicts = try({ pool = "all", without = {} }, fields, { nodes = nodes }).value or {}
  if hook == "filter_node" then
    result.errors = { verdicts[node.ID] }
  else
    result.score = verdicts[node.ID] or 0
  end
end
DRIVERS.score_node = DRIVERS.filter_node

--- An allocation of the job that runs well, unless `given` says otherwise.
---@param job table
---@param given table
---@param position integer
---@return table
local function member(job, given, position)
  local group = given.TaskGroup or job.TaskGroups[1].Name
  return schema.type("AllocBrief"):copy(tables.merge({
    ID = "alloc-" .. position,
    Name = ("%s.%s[%d]"):format(job.ID, group, position - 1),
    TaskGroup = group,
    NodeID = "node",
    JobType = job.Type,
    JobVersion = job.Version,
    DesiredStatus = "run",
    ClientStatus = "running",
  }, given))
end

function DRIVERS.reconcile(try, given, options, result)
  require("schema.plan")
  require("server.state.allocs")
  local job = given.job or error("the situation needs a job", 0)
  local situation = tables.merge({ now = options.now, trigger = "job-register", nodes = {} }, given)
  situation.allocations = {}
  for position, alloc in ipairs(given.allocations or {}) do
    alloc = member(job, alloc, position)
    local node = { ID = alloc.NodeID, Status = "ready", SchedulingEligibility = "eligible" }
    situation.nodes[node.ID] = schema.type("NodeBrief"):copy(tables.merge(node, situation.nodes[node.ID]))
    situation.allocations[position] = alloc
  end
  if job.Type:find("^sys") then
    situation.node_order, situation.suited = tables.keys(situation.nodes), given.suited or {}
    for _, group in ipairs(given.suited and {} or job.TaskGroups) do
      situation.suited[group.Name] = tables.set(situation.node_order)
    end
  end
  local function effect(alloc)
    return alloc.JobVersion == job.Version and "none" or "destructive"
  end
  local proposal = hooks.run(
    "reconcile",
    situation,
    hooks.context({
      effect = function(_, alloc)
        return effect(alloc)
      end,
    })
  )
  local unlinked = relink(proposal, function(alloc)
    return alloc.ID
  end)
  result.outcome = try(situation, { proposal = unlinked }, { effect = effect }).value or proposal
end

function DRIVERS.gate_promotion(try, deployment, options)
  require("schema.deployment")
  try(schema.type("Deployment"):copy(deployment), { job = options.job })
end

function DRIVERS.on_event(try, event)
  try(tables.merge({ Namespace = "default", Index = 1, Payload = {} }, event), {})
end

function DRIVERS.on_timer(try, due, options)
  try(due or options.now, {})
end

function DRIVERS.deliver_events(try, events, options)
  try(events, { sink = options.sink or "sink", gap = options.gap, lines = tables.map(events, json.encode) })
end

---@param options table
---@param result table
---@return scripting.World
local function stand_ins(options, result)
  local function answer(stand_in, request, what)
    if type(stand_in) == "function" then
      return stand_in(request)
    end
    return stand_in == nil and error("the case gives no answer for " .. what, 0) or stand_in
  end
  return {
    any_origin = true,
    http = function(request)
      table.insert(result.requests, request)
      return answer(options.http, request, request.url)
    end,
    call = function(name, request)
      table.insert(result.calls, { method = name, request = request })
      return answer((options.calls or {})[name], request, name)
    end,
  }
end

--- Runs a hook. If the script fails, so does the case.
---@param hook string
---@param subject any
---@param options table?
---@return table result
function Tester:run(hook, subject, options)
  options = tables.merge({ now = sys.now() }, options)
  local grants = tables.map(self.declared.needs or {}, function(need)
    return need == "http" and "http://stand-in" or need
  end)
  local script, problem =
    manifest.compile(self.source, { Config = options.config, Grants = grants }, self.path)
  if not script or not self.declared.hooks[hook] then
    error(problem or ("the script has no hook %s"):format(hook), 2)
  end
  script.Name = self.path -- for its errors
  local sandbox, result = Sandbox.new(script), { requests = {}, calls = {} }
  local function try(given, fields, world)
    fields.now, fields.region = options.now, "global"
    local outcome = sandbox:call(hook, given, fields, tables.merge(stand_ins(options, result), world))
    local ends = sys.steady() + (self.repeat_for or 0)
    while not outcome.failure and sys.steady() < ends do
      local unseen = { requests = {}, calls = {} }
      sandbox:call(hook, given, fields, tables.merge(stand_ins(options, unseen), world))
    end
    sandbox:close()
    result.errors, result.warnings, result.logs = outcome.errors, outcome.warnings, outcome.logs
    return outcome.failure and error(("%s failed: %s"):format(hook, outcome.failure), 0) or outcome
  end
  DRIVERS[hook](try, subject, options, result, hook)
  return result
end

return Tester
