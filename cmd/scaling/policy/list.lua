---@type cmd.Command
return {
  summary = "List scaling policies",
  -- stylua: ignore
  flags = {
    "json", "t", "verbose",
    { "job", "string", "List only those of the job with exactly this ID.", value = "id" },
    { "type", "string", "List only those whose type starts so: horizontal, vertical, vertical_cpu or vertical_mem.", value = "type" },
  },
  run = function(options, _, cli)
    local request = { Job = options.job, Type = options.type }
    local policies = cli:must("Error listing scaling policies", cli.client.Scaling.ListPolicies(request))
    if not cli:formatted("[]ScalingPolicyListStub", policies) then
      cli:say(policies[1] and require("cmd.lib.views.scaling").policies(cli, policies) or "No policies found")
    end
  end,
}
