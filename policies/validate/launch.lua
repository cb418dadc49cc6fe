--- Rules for periodic, parameterized and multiregion jobs.
local check = require("policies.validate.check")
local cron = require("drover.cron")
local time = require("drover.time")

local check_payload = check.one_of("payload", "optional", "required", "forbidden")
local check_on_failure = check.one_of("on_failure", "", "fail_all", "fail_local")

---@param job table
---@param at drover.Location
local function batch_only(job, at)
  if job.Type ~= "batch" and job.Type ~= "sysbatch" then
    at:reject('only a "batch" or "sysbatch" job can have this block')
  end
end

---@param config table
---@param at drover.Location
local function periodic(config, at)
  local expressions = config.Specs or check.NONE
  if config.Spec ~= "" then
    at:warn("cron is deprecated; use crons")
    if expressions[1] then
      at:reject("set cron or crons, not both")
    end
    expressions = { config.Spec }
  elseif not expressions[1] then
    at:reject("missing crons")
  end
  if config.SpecType ~= "cron" then
    at:reject('SpecType must be "cron", not %q', config.SpecType)
  end
  for _, expression in ipairs(expressions) do
    local _, problem = cron.parse(expression)
    if problem then
      at:reject("invalid cron expression %q: %s", expression, problem)
    end
  end
  if config.TimeZone ~= "" and not time.has_zone(config.TimeZone) then
    at:reject("unknown time_zone %q", config.TimeZone)
  end
end

---@param config table
---@param at drover.Location
local function parameterized(config, at)
  check_payload(at, config.Payload)
  local required = {}
  for _, key in ipairs(config.MetaRequired or check.NONE) do
    required[key] = true
  end
  for _, key in ipairs(config.MetaOptional or check.NONE) do
    if required[key] then
      at:reject("%q is in both meta_required and meta_optional", key)
    end
  end
end

---@param config table
---@param at drover.Location
local function multiregion(config, at)
  if config.Strategy then
    check.at_least(at:inside("strategy"), "max_parallel", config.Strategy.MaxParallel, 0)
    check_on_failure(at:inside("strategy"), config.Strategy.OnFailure)
  end
  check.each_named(at, "region", config.Regions, function(region, inside)
    check.given(inside, "region name", region.Name)
    check.at_least(inside, "count", region.Count, 0)
  end)
end

---@param job table
---@param at drover.Location
return function(job, at)
  if job.Periodic and job.Periodic.Enabled then
    batch_only(job, at:inside("periodic"))
    periodic(job.Periodic, at:inside("periodic"))
  end
  if job.ParameterizedJob then
    batch_only(job, at:inside("parameterized"))
    parameterized(job.ParameterizedJob, at:inside("parameterized"))
  end
  if job.Multiregion then
    multiregion(job.Multiregion, at:inside("multiregion"))
  end
end
