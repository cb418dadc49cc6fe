local view = require("cmd.lib.views.acl")

---@param heading string
---@param field string
---@return table
local function scope_column(heading, field)
  return {
    heading,
    function(policy)
      local value = policy.JobACL and policy.JobACL[field] or "<unavailable>"
      return value ~= "" and value or "<not specified>"
    end,
  }
end

---@type cmd.Command
return {
  summary = "List the policies of the token or workload identity in use",
  flags = { "json", "t" },
  run = function(options, _, cli)
    if not cli.client.token then
      cli:fail("No token present in the environment or set via the CLI flag")
    end
    -- A workload identity has no token to read.
    local token = not (options.json or options.t) and cli.client.ACL.WhoAmI()
    if token and token.Type == "management" then
      return cli:say("This is a management token. No individual policies are assigned.")
    end
    view.list(
      cli,
      "ACLPolicyStub",
      cli:must("Error fetching policies", cli.client.ACL.ListPolicies()),
      "No policies found for this identity.",
      {
        { "Name", "Name" },
        scope_column("Job ID", "JobID"),
        scope_column("Group Name", "Group"),
        scope_column("Task Name", "Task"),
      }
    )
  end,
}
