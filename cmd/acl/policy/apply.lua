---@type cmd.Command
return {
  summary = "Create or replace a policy",
  usage = "<name> <path>",
  help = [[
Stores the rules in a file, or in standard input if the path is "-". With -namespace the policy is attached to
the workloads there, and -job, -group and -task narrow that down.]],
  flags = {
    { "description", "string", "What it is for.", value = "text" },
    { "job", "string", "Attach it to this job. It needs -namespace.", value = "id" },
    { "group", "string", "Attach it to this group. It needs -job.", value = "name" },
    { "task", "string", "Attach it to this task. It needs -group.", value = "name" },
  },
  run = function(options, args, cli)
    local scope =
      { Namespace = options.namespace, JobID = options.job, Group = options.group, Task = options.task }
    local policy = {
      InPath = args[1],
      Name = args[1],
      Description = options.description,
      Rules = require("cmd.lib.input").read(cli, args[2]),
      JobACL = next(scope) and scope,
    }
    cli:must("Error writing ACL policy", cli.client.ACL.UpsertPolicies(policy))
    cli:say('Successfully wrote "%s" ACL policy!', args[1])
  end,
}
