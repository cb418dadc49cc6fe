---@param cli cmd.Session
---@param id string
---@return integer status
local function send(cli, id)
  local groups = cli.options.group
  local request = { DeploymentID = id, All = not groups[1], Groups = groups[1] and groups }
  local reply = cli:must("Error promoting deployment", cli.client.Deployment.Promote(request))
  return require("cmd.lib.monitor").unless_detached(cli, reply.EvalID)
end

return {
  summary = "Promote a deployment's canaries",
  usage = "<deployment>",
  help = "Accepts the canaries, which must all be healthy, so that the other allocations are replaced too.",
  flags = {
    "detach",
    "verbose",
    { "group", "list", "Promote only this group. May be repeated.", value = "name" },
  },
  send = send,
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer
  run = function(_, args, cli)
    return send(cli, require("cmd.lib.resolve").deployment(cli, args[1]).ID)
  end,
}
