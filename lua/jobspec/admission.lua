--- Passes a job through the policies that complete it and judge it.
local hooks = require("hooks")

local admission = {}

--- The servers' settings that the policies see in their context.
---@class jobspec.Settings
---@field region string?
---@field default_priority integer? 50 if absent
---@field max_priority integer? 100 if absent
---@field max_count integer? of all a job's groups together; 50,000 if absent, and 0 is no limit
---@field consul_identities table<string, { service: table?, task: table? }>? IdentityConfigs, by cluster
---@field vaults table<string, config.Vault>? the clusters that are enabled; absent where that is not known

---@param settings jobspec.Settings?
---@return hooks.Context
function admission.context(settings)
  settings = settings or {}
  return hooks.context({
    region = settings.region,
    default_priority = settings.default_priority,
    max_priority = settings.max_priority,
    max_count = settings.max_count,
    consul_identities = settings.consul_identities,
    vaults = settings.vaults,
  })
end

---@param job table a Job, which is changed in place, unless a script makes another of it
---@param settings jobspec.Settings?
---@param judges scripting.Judges? operators' scripts
---@return table? job nil if it is refused
---@return string[] warnings or, if it is refused, the errors
---@return string[]? warnings if it is refused
function admission.run(job, settings, judges)
  local ctx = admission.context(settings)
  hooks.run("admit_job", job, ctx)
  if judges then
    job = judges:admit(job, ctx, function(changed)
      hooks.run("admit_job", changed, ctx)
    end)
  end
  hooks.run("validate_job", job, ctx)
  if judges and not ctx.errors[1] then
    judges:validate(job, ctx)
  end
  if ctx.errors[1] then
    return nil, ctx.errors, ctx.warnings
  end
  return job, ctx.warnings
end

--- Errors as one text, laid out as in Nomad's replies.
---@param errors string[]
---@return string
function admission.error_text(errors)
  local heading = #errors == 1 and "1 error occurred" or #errors .. " errors occurred"
  return errors[1] and ("%s:\n\t* %s\n\n"):format(heading, table.concat(errors, "\n\t* ")) or ""
end

--- Warnings as the `Warnings` field of a reply holds them.
---@param warnings string[]
---@return string
function admission.warning_text(warnings)
  local heading = #warnings == 1 and "1 warning" or #warnings .. " warnings"
  return warnings[1] and ("%s:\n\n* %s"):format(heading, table.concat(warnings, "\n* ")) or ""
end

--- What `job validate` says of a job.
---@param candidate table a Job, which is changed in place
---@param settings jobspec.Settings?
---@param further (fun(job: table): string?)? one more check, made once the job has its defaults
---@param judges scripting.Judges?
---@return { DriverConfigValidated: boolean, ValidationErrors: string[]?, Error: string, Warnings: string }
function admission.verdict(candidate, settings, further, judges)
  local job, remarks, warnings = admission.run(candidate, settings, judges)
  local errors = job and {} or remarks
  errors[#errors + 1] = further and further(job or candidate)
  return {
    DriverConfigValidated = true,
    ValidationErrors = errors[1] and errors,
    Error = admission.error_text(errors),
    Warnings = admission.warning_text(warnings or remarks),
  }
end

return admission
