--- Autopilot's settings, and the health of the servers.
local api = require("api")
local duration = require("util.duration")
local schema = require("schema")
local state = require("server.state")
local sys = require("core.sys")
local tables = require("util.tables")

local DURATIONS = { "LastContactThreshold", "ServerStabilizationTime" }
local UNSUPPORTED = { "EnableRedundancyZones", "DisableUpgradeMigration", "EnableCustomUpgrades" }

schema.record("AutopilotConfiguration", {
  { "CleanupDeadServers", "bool" },
  { "LastContactThreshold", "string", doc = "A duration, such as 200ms." },
  { "MaxTrailingLogs", "uint" },
  { "MinQuorum", "uint" },
  { "ServerStabilizationTime", "string" },
  { "EnableRedundancyZones", "bool" },
  { "DisableUpgradeMigration", "bool" },
  { "EnableCustomUpgrades", "bool" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

api.method("Operator.AutopilotGetConfiguration", {
  doc = "Reads autopilot's settings.",
  route = "GET /v1/operator/autopilot/configuration",
  reply = { { "Config", "AutopilotConfiguration" } },
  result = "Config",
  allow = { operator = "read" },
  read = function(db)
    local config = state.autopilot.get(db)
    for _, name in ipairs(DURATIONS) do
      config[name] = duration.format(config[name])
    end
    return { Config = config }
  end,
})

api.method("Operator.AutopilotSetConfiguration", {
  doc = "Replaces autopilot's settings. With `cas`, only if that is their ModifyIndex; the reply says whether it did.",
  route = "PUT /v1/operator/autopilot/configuration",
  request = { { embed = "AutopilotConfiguration" }, { "CAS", "?uint", json = false } },
  query = { cas = "CAS" },
  reply = { { "Updated", "?bool" } },
  result = "Updated",
  allow = { operator = "write" },
  write = function(db, request)
    for _, name in ipairs(UNSUPPORTED) do
      if request[name] then
        return nil, name .. " is not supported by drover", 400
      end
    end
    local config = tables.merge(request)
    for _, name in ipairs(DURATIONS) do
      config[name] = request[name] == "" and 0 or duration.parse(request[name])
      if not config[name] or config[name] < 0 then
        return nil, ("Error parsing autopilot config: %s must be a duration such as 10s"):format(name), 400
      end
    end
    if config.LastContactThreshold == 0 then
      return nil, "LastContactThreshold must be above zero, or no server could be healthy", 400
    elseif request.CAS and request.CAS ~= state.autopilot.get(db).ModifyIndex then
      return { Updated = false }
    end
    state.autopilot.put(db, config)
    return { Updated = true }
  end,
})

schema.record("ServerHealth", {
  { "ID", "string" },
  { "Name", "string" },
  { "Address", "string" },
  { "SerfStatus", "string" },
  { "Version", "string" },
  { "Leader", "bool" },
  { "LastContact", "string", doc = "The time since the leader heard it; -1ns if it never has." },
  { "LastTerm", "uint" },
  { "LastIndex", "uint" },
  { "Healthy", "bool" },
  { "Voter", "bool" },
  { "StableSince", "time" },
})

schema.record("ClusterHealth", {
  { "Healthy", "bool" },
  { "FailureTolerance", "int", doc = "How many more voters can be lost." },
  { "Servers", "[]ServerHealth" },
  { "Leader", "string" },
  { "Voters", "[]string" },
})

---@param server server.Server
---@param standing server.Standing
---@return table ServerHealth
local function describe(server, standing)
  local member = standing.member and require("server.membership").describe(standing.member)
  local since = sys.now() - (sys.steady() - standing.since)
  return {
    ID = standing.id,
    Name = member and member.Name,
    Address = standing.address,
    SerfStatus = member and member.Status or "left",
    Version = member and member.Tags.build,
    Leader = standing.id == server.id,
    LastContact = duration.format(standing.last_contact or -1),
    LastTerm = standing.last_index > 0 and server.status.term or 0,
    LastIndex = standing.last_index,
    Healthy = standing.healthy,
    Voter = standing.voter,
    StableSince = since - since % duration.SECOND,
  }
end

api.method("Operator.ServerHealth", {
  doc = "The health of each server, as the leader sees it. If any is unhealthy, the status is 429.",
  route = "GET /v1/operator/autopilot/health",
  reply = "ClusterHealth",
  allow = { operator = "read" },
  leader = function(_, ctx)
    local server = assert(ctx.server)
    local autopilot, health = require("server.autopilot"), { Servers = {}, Leader = server.id, Voters = {} }
    local standings = autopilot.of(server):observe()
    for position, standing in ipairs(standings) do
      health.Servers[position] = describe(server, standing)
      health.Voters[#health.Voters + 1] = standing.voter and standing.id or nil
    end
    health.Healthy, health.FailureTolerance = autopilot.verdict(standings)
    if health.Healthy then
      return health
    end
    return nil, schema.type("ClusterHealth"):to_json(health), 429
  end,
})
