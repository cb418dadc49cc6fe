local format = require("cmd.lib.format")

---@param outcome table
---@return string
local function ids_of(outcome)
  return table.concat(outcome.Recommendations or {}, ",")
end

---@type cmd.Command
return {
  summary = "Resize tasks as recommended",
  usage = "<recommendation> [<recommendation>...]",
  help = "Registers each job anew with the recommended sizes. If that is one job, follows its evaluation.",
  -- stylua: ignore
  flags = {
    "detach", "verbose",
    { "policy-override", "bool", "Ask the servers to override soft-mandatory Sentinel policies, if they have any." },
  },
  run = function(options, args, cli)
    local request = {
      Apply = require("cmd.lib.resolve").recommendation_ids(cli, args),
      PolicyOverride = options.policy_override,
    }
    local reply =
      cli:must("Error applying recommendations", cli.client.Recommendation.ApplyRecommendations(request))
    local updated, errors = reply.UpdatedJobs or {}, reply.Errors or {}
    if #updated == 1 and not errors[1] and not options.detach then
      cli.client.namespace = updated[1].Namespace
      require("cmd.lib.views.job").warnings(cli, updated[1].Warnings)
      return require("cmd.lib.monitor").unless_detached(
        cli,
        updated[1].EvalID,
        "Successfully applied recommendation"
      )
    end
    local failures = format.table(errors, { { "IDs", ids_of }, { "Job ID", "JobID" }, { "Error", "Error" } })
    cli:say("%s\n%s", format.bold("Errors"), errors[1] and failures or "None")
    cli:section("Results", not updated[1] and "None" or format.table(updated, {
      { "IDs", ids_of },
      { "Namespace", "Namespace" },
      { "Job ID", "JobID" },
      { "Eval ID", "EvalID" },
      { "Warnings", "Warnings" },
    }))
    return errors[1] and 1 or 0
  end,
}
