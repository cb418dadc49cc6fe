--- Quotas on what is stored: variables and dynamic host volumes. A write that does not fit is refused, and does not wait.
local keys = require("server.state.keys")
local ledger = require("server.quotas.ledger")
require("schema.host_volume")
require("schema.variable")

local storage = {}

local MIB = 1024 * 1024

--- No volume is this large, and sums of such sizes do not overflow.
local MOST_BYTES = 1 << 52

---@param volume table
---@return integer bytes the most that its plugin may make of it
local function asked_for(volume)
  return math.max(volume.RequestedCapacityMinBytes or 0, volume.RequestedCapacityMaxBytes or 0)
end

--- Until a plugin has said how large a volume is, and if it never does, what was asked for counts.
---@param volume table
---@return integer bytes
local function volume_size(volume)
  local wanted = volume.Wanted
  local bytes = volume.CapacityBytes > 0 and volume.CapacityBytes or asked_for(volume)
  return math.min(MOST_BYTES, wanted and math.max(bytes, asked_for(wanted), wanted.CapacityBytes) or bytes)
end

--- By the name of its table, and of its limit in a file.
---@type table<string, { record: string, limit: string, size: fun(row: table): integer }>
local KINDS = {
  variables = {
    record = "StoredVariable",
    limit = "VariablesMB",
    size = function(variable)
      return #variable.Sealed
    end,
  },
  host_volumes = { record = "StoredHostVolume", limit = "HostVolumesMB", size = volume_size },
}

---@param db server.Db
---@param kind string
---@param namespace string
---@param id string
---@param row table?
---@return integer bytes, boolean is_new
local function growth(db, kind, namespace, id, row)
  local size, old = KINDS[kind].size, db:get_as(keys[kind](namespace, id), KINDS[kind].record)
  return (row and size(row) or 0) - (old and size(old) or 0), not old
end

---@param db server.Db
---@param quota string
---@param kind string
---@param namespace string
---@param id string
---@param row table?
function storage.count(db, quota, kind, namespace, id, row)
  local own = ledger.edit(db, quota, namespace)
  if own then
    own.Storage[kind] = (own.Storage[kind] or 0) + growth(db, kind, namespace, id, row)
  end
end

--- What some ledgers hold of a kind, in MiB, rounded up.
---@param rows table<any, table>
---@param kind string
---@param more integer? bytes to add
---@return integer
function storage.used(rows, kind, more)
  local bytes = more or 0
  for _, row in pairs(rows) do
    bytes = bytes + (row.Storage[kind] or 0)
  end
  return (bytes + MIB - 1) // MIB
end

---@param db server.Db
---@param quota string
---@param kind string
---@param namespace string
---@param id string
---@param row table
---@return string? problem
function storage.refusal(db, quota, kind, namespace, id, row)
  local limit = ledger.limit(db, quota)
  local most = limit and limit.RegionLimit.Storage[KINDS[kind].limit] or 0
  if most == 0 then
    return nil
  end
  local bytes, is_new = growth(db, kind, namespace, id, row)
  if most < 0 then
    return (bytes > 0 or is_new) and ('quota "%s" allows no %s'):format(quota, kind) or nil
  end
  local needed = storage.used(ledger.all(db, quota), kind, bytes)
  return bytes > 0
      and needed > most
      and ('quota "%s" exceeded: %s exhausted (%d MiB needed > %d MiB limit)'):format(
        quota,
        kind,
        needed,
        most
      )
    or nil
end

---@param db server.Db
---@param namespace string
---@return table<string, integer> bytes by kind
function storage.take_stock(db, namespace)
  local bytes = {}
  for kind, stored in pairs(KINDS) do
    bytes[kind] = 0
    for _, packed in ipairs(select(2, db:scan(keys[kind](namespace)))) do
      bytes[kind] = bytes[kind] + stored.size(assert(require("schema").type(stored.record):unpack(packed)))
    end
  end
  return bytes
end

return storage
