--- Fills in what a submitted job leaves unset. This needs the submitted form, where null and zero differ:
--- `attempts = 0` in a task overrides the group's, and no `attempts` inherits it.
local fields = require("jobspec.fields")
local strings = require("util.strings")

local ZEROS = { string = "", int = 0, uint = 0, duration = 0 }
local SECOND = 1000000000

---@class jobspec.Scope
---@field job table
---@field type string whose defaults apply
---@field group table?
---@field task table?
---@field drop_empty boolean?

--- Gives `own` whatever it lacks and `outer` has.
---@param own table?
---@param outer table?
---@return table?
local function inherit(own, outer)
  if not outer then
    return own
  end
  own = own or {}
  for name, value in pairs(outer) do
    if own[name] == nil then
      own[name] = value
    end
  end
  return own
end

--- What depends on other fields, by record. Each runs before the record's declared defaults are applied.
---@type table<string, fun(value: table, scope: jobspec.Scope)>
local prepare = {}

function prepare.Job(job)
  job.Name = job.Name or job.ID or ""
  if job.Type == nil or job.Type == "service" or job.Type == "system" then
    job.Update = job.Update or {}
  end
end

function prepare.TaskGroup(group, scope)
  local job = scope.job
  scope.group = group
  local scaling = group.Scaling
  if scaling then
    group.Count = group.Count or scaling.Min or 1
    scaling.Min = scaling.Min or group.Count
    scaling.Enabled = scaling.Enabled ~= false
  end
  group.EphemeralDisk = group.EphemeralDisk or {}
  group.RestartPolicy = group.RestartPolicy or {}
  -- A stored job whose groups have no update block comes back with one of zeros, which sets nothing.
  local blank = job.Update and job.Update.MaxParallel == 0 and job.Update.HealthCheck == ""
  group.Update = inherit(group.Update, not blank and job.Update or nil)
  group.Migrate = inherit(group.Migrate, job.Migrate) or job.Type == "service" and {} or nil
  group.ReschedulePolicy = inherit(group.ReschedulePolicy, job.Reschedule)
  if job.Type == "service" or job.Type == "batch" then
    group.ReschedulePolicy = group.ReschedulePolicy or {}
  end
end

function prepare.SidecarTask(task)
  task.Resources = task.Resources or {}
  task.LogConfig = task.LogConfig or {}
end

function prepare.Task(task, scope)
  scope.task = task
  task.KillTimeout = task.KillTimeout ~= 0 and task.KillTimeout or nil
  task.Resources = task.Resources or {}
  task.LogConfig = task.LogConfig or {}
  task.RestartPolicy = inherit(task.RestartPolicy, scope.group.RestartPolicy)
end

function prepare.DisconnectStrategy(disconnect)
  disconnect.Reconcile = disconnect.Reconcile ~= "" and disconnect.Reconcile or nil
end

function prepare.ScalingPolicy(policy)
  policy.Type = (policy.Type or "") == "" and "horizontal" or policy.Type
end

function prepare.Resources(resources)
  if resources.Cores then
    resources.CPU = resources.CPU or 0
  end
end

function prepare.Service(service, scope)
  if (service.Name or "") == "" then
    local task = scope.task and "-" .. (scope.task.Name or "") or ""
    service.Name = ("%s-%s%s"):format(scope.job.Name, scope.group.Name, task)
  end
  local shared = service.CheckRestart
  for _, check in ipairs(service.Checks or {}) do
    if (check.OnUpdate or "") == "" then
      check.OnUpdate = (service.OnUpdate or "") == "" and "require_healthy" or service.OnUpdate
    end
    if shared then
      local own = check.CheckRestart or {}
      check.CheckRestart = {
        Limit = (own.Limit or 0) > 0 and own.Limit or shared.Limit,
        Grace = own.Grace or shared.Grace,
        IgnoreWarnings = own.IgnoreWarnings or shared.IgnoreWarnings,
      }
    end
  end
end

function prepare.ServiceCheck(check)
  for _, name in ipairs({ "SuccessBeforePassing", "FailuresBeforeCritical", "FailuresBeforeWarning" }) do
    check[name] = math.max(check[name] or 0, 0)
  end
end

function prepare.CheckRestart(restart)
  restart.Grace = restart.Grace or SECOND
end

function prepare.ServiceWeights(weights)
  weights.Passing = math.max(weights.Passing or 0, 0)
  weights.Warning = math.max(weights.Warning or 0, 0)
end

function prepare.ConsulProxy(proxy)
  proxy.Expose = proxy.Expose or proxy.ExposeConfig
end

function prepare.ConsulExposeConfig(expose)
  expose.Paths = expose.Paths or expose.Path
end

function prepare.TaskArtifact(artifact)
  if artifact.RelativeDest == nil then
    local path = artifact.GetterMode == "file" and artifact.GetterSource or ""
    artifact.RelativeDest = "local/" .. strings.after_last(strings.trim_end(path, "/"), "/")
  end
end

function prepare.Template(template)
  local signal = template.ChangeSignal or template.ChangeMode == "signal" and "SIGHUP"
  template.ChangeSignal = signal and signal:upper() or nil
end

function prepare.ChangeScript(script)
  script.Args = script.Args or {}
end

function prepare.PeriodicConfig(periodic)
  periodic.Specs = periodic.Specs or {}
  periodic.TimeZone = periodic.TimeZone ~= "" and periodic.TimeZone or nil
end

function prepare.Multiregion(multiregion)
  multiregion.Strategy = multiregion.Strategy or {}
  multiregion.Regions = multiregion.Regions or {}
end

function prepare.MultiregionRegion(region)
  region.Datacenters = region.Datacenters or {}
  region.Meta = region.Meta or {}
end

--- For each record, the only fields that `fill` has to look at.
local plans = setmetatable({}, {
  __index = function(known, record)
    local plan = { defaults = {}, inner = {} }
    for _, field in ipairs(fields[record]) do
      local declared = field.declared
      if declared.default ~= nil or declared.defaults then
        local unset = not field.nullable and ZEROS[field.scalar] or nil
        table.insert(plan.defaults, { field.name, declared.default, declared.defaults, unset })
      elseif not declared.only and (field.record or field.container ~= "one") then
        table.insert(plan.inner, field)
      end
    end
    known[record] = plan
    return plan
  end,
})

---@param record string
---@param value table
---@param scope jobspec.Scope
local function fill(record, value, scope)
  local plan = plans[record]
  if prepare[record] then
    prepare[record](value, scope)
  end
  local defaults, inner = plan.defaults, plan.inner
  for position = 1, #defaults do
    local entry = defaults[position]
    local current = value[entry[1]]
    if current == nil or current == entry[4] then
      value[entry[1]] = entry[2]
      if entry[3] then
        value[entry[1]] = entry[3][scope.type]
      end
    end
  end
  for position = 1, #inner do
    local field = inner[position]
    local held = value[field.name]
    if held and field.container == "one" then
      fill(field.record, held, scope)
    elseif held and next(held) == nil then
      value[field.name] = (field.declared.keep_empty or not scope.drop_empty) and held or nil
    elseif held and field.record then
      for _, item in pairs(held) do
        fill(field.record, item, scope)
      end
    end
  end
  if record == "Task" then
    scope.task = nil
  end
end

--- Changes `spec` in place.
---@param spec table a JobSpec, which may be sparse
---@param drop_empty boolean? also make empty lists and maps null, as they are in a stored job
---@return table spec
return function(spec, drop_empty)
  local batch = spec.Type == "batch" or spec.Type == "sysbatch"
  fill("Job", spec, { job = spec, type = batch and "batch" or "service", drop_empty = drop_empty })
  return spec
end
