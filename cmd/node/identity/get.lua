local format = require("cmd.lib.format")
local resolve = require("cmd.lib.resolve")
local tables = require("util.tables")

local TIMES = tables.set({ "exp", "iat", "nbf" })

---@type cmd.Command
return {
  summary = "Show the claims of a node's identity",
  usage = "<node>",
  help = "Asks a node for the claims of the identity that the servers last signed for it. Needs `node:read`.",
  flags = { "json", "t" },
  run = function(_, args, cli)
    local request = { NodeID = resolve.node(cli, args[1]).ID }
    local claims = cli:must("Error requesting node identity", cli.client.NodeIdentity.Get(request)).Claims
    if cli:formatted(nil, claims) then
      return
    end
    local standard, own = { { "Claim Key", "Claim Value" } }, {}
    for name, value in tables.sorted(claims) do
      local shown = TIMES[name] and format.time(math.floor(value) * 1000000000) or tostring(value)
      table.insert(name:find("^nomad_") and own or standard, { name, shown })
    end
    cli:say(format.columns(tables.extend(standard, own)))
  end,
}
