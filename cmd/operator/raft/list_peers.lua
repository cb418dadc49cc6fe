local format = require("cmd.lib.format")

---@param server table
---@return string
local function state_of(server)
  return server.Leader and "leader" or "follower"
end

---@type cmd.Command
return {
  summary = "List the servers of Raft",
  help = "Lists the servers that Raft counts as members, and says which of them leads and which vote.",
  flags = { { "stale", "bool", "Take the answer of any server, which works without a leader." } },
  run = function(options, _, cli)
    local raft = cli:must(
      "Failed to retrieve raft configuration",
      cli.client.Operator.RaftGetConfiguration({ AllowStale = options.stale or nil })
    )
    local servers = raft.Servers or {}
    table.sort(servers, function(a, b)
      return a.Node < b.Node
    end)
    cli:say(format.table(servers, {
      { "Node", "Node" },
      { "ID", "ID" },
      { "Address", "Address" },
      { "State", state_of },
      { "Voter", "Voter" },
      { "RaftProtocol", "RaftProtocol" },
    }))
  end,
}
