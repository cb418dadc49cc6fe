--- The rules that a job must keep. Every broken rule is reported, not only the first.
local credentials = require("policies.validate.credentials")
local job_rules = require("policies.validate.job")
local location = require("drover.location")
local unsupported = require("policies.validate.unsupported")

return {
  name = "validate",
  api = 1,
  summary = "Refuses jobs that cannot work, and warns of doubtful settings and of features that have no effect.",
  hooks = {
    ---@param job table read-only
    ---@param ctx table
    validate_job = function(job, ctx)
      job_rules(job, location.root(ctx), ctx)
      credentials.vaults(job, location.root(ctx), ctx.vaults)
      unsupported.warn(job, ctx)
    end,
  },
}
