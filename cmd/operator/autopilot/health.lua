local duration = require("util.duration")
local format = require("cmd.lib.format")
local schema = require("schema")
local tables = require("util.tables")

local UNHEALTHY = 429
local FIELDS = {
  "ID",
  "Name",
  "Address",
  "SerfStatus",
  "Version",
  "Leader",
  "Voter",
  "Healthy",
  "LastContact",
  "LastTerm",
  "LastIndex",
}

---@param server table a ServerHealth
---@return string
local function stable_since(server)
  return os.date("!%Y-%m-%d %H:%M:%S +0000 UTC", server.StableSince // duration.SECOND) --[[@as string]]
end

---@type cmd.Command
return {
  summary = "Show the health of the servers",
  help = [[
Shows each server as the leader sees it, and how many more voters the region can lose. The exit status
is 1 if any server is unhealthy.]],
  flags = { "json" },
  run = function(_, _, cli)
    local health, problem, status = cli.client.Operator.ServerHealth()
    if status == UNHEALTHY then
      health = schema.type("ClusterHealth"):from_json(problem:match("{.*}") or "")
    end
    cli:must("Error querying Autopilot health", health, problem)
    if not cli:formatted("ClusterHealth", health) then
      cli:say(
        "Healthy: %s\nFailureTolerance: %d\nLeader: %s",
        health.Healthy,
        health.FailureTolerance,
        health.Leader
      )
      cli:say("Voters:\n\t%s\nServers:", table.concat(health.Voters or {}, "\n\t"))
      local columns = tables.map(FIELDS, function(field)
        return { field, field }
      end)
      cli:say(format.table(health.Servers or {}, tables.extend(columns, { { "StableSince", stable_since } })))
    end
    return health.Healthy and 0 or 1
  end,
}
