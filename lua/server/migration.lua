--- The leader brings the state to the newest format that every server knows.
local Roster = require("gossip.roster")
local async = require("async")
local duration = require("util.duration")
local formats = require("server.formats")
local logger = require("log").named("server.migration")

local PAUSE = duration.SECOND

--- A member of Raft that is not live may come back as an older program, so it counts as knowing only the first.
---@param server server.Server
---@return integer
local function known_to_all(server)
  local members, format = server.membership:by_id(), formats.NEWEST
  for _, peer in ipairs(server.replica:status().peers) do
    local member = members[peer.id]
    format = math.min(format, formats.of(member and Roster.is_live(member) and member or nil))
  end
  return format
end

--- Returns when there is nothing left to do.
---@param server server.Server
return function(server)
  local announced = nil
  while true do
    local format, converting = server:look(function(db)
      return db.store:format(), db:get(formats.PROGRESS) ~= nil
    end)
    if announced and not converting then
      logger:info("the state has been migrated", "format", format)
      announced = nil
    end
    local target = known_to_all(server)
    if converting or format < target then
      if not announced then
        announced = converting and format or format + 1
        logger:info("migrating the state", "format", announced)
      end
      local ok, problem = server:write("Leader.Migrate", { Format = target })
      if not ok then
        logger:error("the migration failed, and will be tried again", "error", problem)
        announced = nil
        async.sleep(PAUSE)
      end
    elseif format == formats.NEWEST then
      return
    else
      server.gossip.changed:wait(PAUSE)
    end
  end
end
