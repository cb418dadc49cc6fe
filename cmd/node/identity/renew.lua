local resolve = require("cmd.lib.resolve")

---@type cmd.Command
return {
  summary = "Have a node renew its identity",
  usage = "<node>",
  help = [[
Has a node ask for a new identity with its next heartbeat. That is signed with the active root key, so
an older key is then no longer in use by the node. Needs `node:write`.]],
  run = function(_, args, cli)
    local request = { NodeID = resolve.node(cli, args[1]).ID }
    cli:must("Error requesting node identity renewal", cli.client.NodeIdentity.Renew(request))
  end,
}
