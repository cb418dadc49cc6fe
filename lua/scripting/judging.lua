--- Puts a job before operators' scripts, as `jobspec.admission` asks.
local judging = {}

--- What runs the scripts. Each function is given the judges' `host` first.
---@class scripting.Runner
---@field call fun(host: any, script: table, hook: string, subject: any, fields: table): scripting.Result
---@field would fun(host: any, script: table, hook: string, format: string, ...: any) hears of warn-only scripts

---@class scripting.Judges
---@field package by_hook table<string, table[]>
---@field package runner scripting.Runner
---@field package host any
---@field package operation string
local Judges = {}
Judges.__index = Judges

---@param by_hook table<string, table[]> the scripts
---@param operation string
---@param runner scripting.Runner
---@param host any
---@return scripting.Judges
function judging.new(by_hook, operation, runner, host)
  return setmetatable({ by_hook = by_hook, operation = operation, runner = runner, host = host }, Judges)
end

---@param script table
---@param hook string
---@param job table
---@param ctx hooks.Context of the built-in rules, which gathers what the submitter is told
---@return scripting.Result
function Judges:ask(script, hook, job, ctx)
  local result = self.runner.call(self.host, script, hook, job, {
    operation = self.operation,
    default_priority = ctx.default_priority or 50,
    max_priority = ctx.max_priority or 100,
    max_count = ctx.max_count or 50000,
    consul_identities = ctx.consul_identities,
    vaults = ctx.vaults,
  })
  for _, warning in ipairs(result.warnings) do
    ctx:warn('script "%s": %s', script.Name, warning)
  end
  return result
end

---@param job table
---@param ctx hooks.Context
---@param complete fun(job: table) the built-in rule, for a job that has changed
---@return table job
function Judges:admit(job, ctx, complete)
  for _, script in ipairs(job.TaskGroups and self.by_hook.admit_job or {}) do
    local result = self:ask(script, "admit_job", job, ctx)
    if result.failure then
      ctx:warn('script "%s" failed, and changed nothing: %s', script.Name, result.failure)
    elseif result.value and script.WarnOnly then
      ctx:warn('script "%s" would change the job', script.Name)
      self.runner.would(self.host, script, "admit_job", "change job %q in %s", job.ID, job.Namespace)
    elseif result.value then
      job = result.value
      complete(job)
    end
  end
  return job
end

---@param job table
---@param ctx hooks.Context
function Judges:validate(job, ctx)
  for _, script in ipairs(self.by_hook.validate_job or {}) do
    local result = self:ask(script, "validate_job", job, ctx)
    if result.failure then
      local tell = (script.FailOpen or script.WarnOnly) and ctx.warn or ctx.reject
      tell(ctx, 'script "%s" failed: %s', script.Name, result.failure)
    end
    for _, reason in ipairs(result.errors) do
      if script.WarnOnly then
        ctx:warn('script "%s" would refuse the job: %s', script.Name, reason)
        self.runner.would(
          self.host,
          script,
          "validate_job",
          "refuse job %q in %s: %s",
          job.ID,
          job.Namespace,
          reason
        )
      else
        ctx:reject('script "%s": %s', script.Name, reason)
      end
    end
  end
end

return judging
