--- Keeps a region's copy of what the authoritative region decides.
local async = require("async")
local duration = require("util.duration")
local remote = require("api.remote")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
local logger = require("log").named("server.replication")

local mirror = {}

local RETRY_DELAY, PAUSE = 2 * duration.SECOND, 100 * duration.MILLISECOND
local WAIT, MARGIN = duration.MINUTE, 15 * duration.SECOND
local MOST_AT_ONCE, MOST_BYTES = 200, 256 * 1024

---@param db server.Db
---@param kind string
---@param rows string[] packed, as the authoritative region has them
---@return string[] changed, string[] gone
local function difference(db, kind, rows)
  local registry, own, changed = state.shared.registry(kind), {}, {}
  for _, record in ipairs(state.shared.records(db, kind)) do
    own[record[registry.id]] = registry:hash(record)
  end
  for _, packed in ipairs(rows) do
    local record = assert(schema.type(registry.record):unpack(packed))
    changed[#changed + 1] = own[record[registry.id]] ~= registry:hash(record) and packed or nil
    own[record[registry.id]] = nil
  end
  return changed, tables.keys(own)
end

---@param server server.Server
---@param kind string
---@param field "Rows"|"Gone"
---@param items string[]
---@return string? problem
local function store(server, kind, field, items)
  local slice, size = {}, 0
  for position, item in ipairs(items) do
    slice[#slice + 1], size = item, size + #item
    if #slice == MOST_AT_ONCE or size > MOST_BYTES or position == #items then
      local _, problem = server:write("Region.StoreShared", { Kind = kind, [field] = slice })
      if problem then
        return problem
      end
      slice, size = {}, 0
    end
  end
end

---@param server server.Server
---@param kind string
---@param index integer
---@return table? reply, string? problem
local function fetch(server, kind, index)
  local region = assert(server.settings.authority)
  local addresses = server:neighbours(region)
  local session = addresses[1] and server.peers:session(addresses[math.random(#addresses)], region)
  if not session then
    return nil, "no server of that region can be reached"
  end
  local in_time, reply, problem = async.timeout(WAIT + MARGIN, function()
    return remote.call(session, "Region.ListShared", {
      Kind = kind,
      Region = region,
      AuthToken = server.config.ACL.ReplicationToken,
      MinQueryIndex = index,
      MaxQueryTime = WAIT,
    })
  end)
  return reply, in_time and problem or not reply and "no answer" or nil
end

---@param server server.Server
---@param kind string
local function follow(server, kind)
  local index, reported = 0, nil
  while true do
    local reply, problem = fetch(server, kind, index)
    if reply then
      local changed, gone = server:look(difference, kind, reply.Rows or {})
      problem = store(server, kind, "Gone", gone) or store(server, kind, "Rows", changed)
      index = reply.Index
    end
    if problem and problem ~= reported then
      logger:warn("cannot copy from the authoritative region", "kind", kind, "error", problem)
    end
    index, reported = problem and 0 or index, problem
    async.sleep(problem and RETRY_DELAY or PAUSE)
  end
end

--- A duty of the leader.
---@param server server.Server
function mirror.lead(server)
  async.all(tables.map(state.shared.kinds(server.settings.acl), function(kind)
    return function()
      follow(server, kind)
    end
  end))
end

return mirror
