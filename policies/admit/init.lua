--- Completes a job before it is validated and stored.
local connect = require("policies.admit.connect")
local constraints = require("policies.admit.constraints")
local consul = require("policies.admit.consul")
local defaults = require("policies.admit.defaults")
local obsolete = require("policies.admit.obsolete")
local vault = require("policies.admit.vault")

return {
  name = "admit",
  api = 1,
  summary = "Fills in a job's defaults, and adds the constraints that its features imply.",
  hooks = {
    ---@param job table changed in place; running this again on the result changes nothing
    ---@param ctx table
    admit_job = function(job, ctx)
      defaults.job(job, ctx)
      for _, group in ipairs(job.TaskGroups or {}) do
        obsolete(group, ctx)
        defaults.group(group, job)
        if connect(group, job) then
          defaults.group(group, job) -- of what it has added and renamed
        end
        if ctx.consul_identities then
          consul.identify(group, ctx.consul_identities)
        end
        vault(group, ctx)
        constraints(group)
      end
    end,
  },
}
