local target = require("cmd.node.target")

---@type cmd.Command
return {
  summary = "Allow or forbid new allocations on a node",
  usage = "[<node>]",
  help = "An ineligible node gets no new allocations. Those that it has run on.",
  flags = {
    { "enable", "bool", "Make the node eligible." },
    { "disable", "bool", "Make the node ineligible." },
    target.SELF,
  },
  run = function(options, args, cli)
    if (options.enable or false) == (options.disable or false) then
      cli:misuse("Either the '-enable' or '-disable' flag must be set")
    end
    local id, wanted = target.id(cli, args[1]), options.enable and "eligible" or "ineligible"
    local request = { NodeID = id, Eligibility = wanted }
    cli:must("Error updating scheduling eligibility", cli.client.Node.UpdateEligibility(request))
    cli:say('Node "%s" scheduling eligibility set: %s for scheduling', id, wanted)
  end,
}
