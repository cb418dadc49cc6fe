local format = require("cmd.lib.format")

---@type cmd.Command
return {
  summary = "Show a policy",
  usage = "<name>",
  run = function(_, args, cli)
    local policy = cli:must("Error fetching info on ACL policy", cli.client.ACL.GetPolicy({ Name = args[1] }))
    cli:say(format.pairs({
      { "Name", policy.Name },
      { "Description", policy.Description },
      { "CreateIndex", policy.CreateIndex },
      { "ModifyIndex", policy.ModifyIndex },
    }))
    local scope = policy.JobACL
    if scope then
      cli:section(
        "Associated Workload",
        format.pairs({
          { "Namespace", scope.Namespace },
          { "JobID", scope.JobID },
          { "Group", scope.Group },
          { "Task", scope.Task },
        })
      )
    end
    cli:section("Rules", "\n" .. policy.Rules:gsub("\r\n", "\n"))
  end,
}
