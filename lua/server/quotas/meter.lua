--- Holds the copies of one group to their namespace's quota while they are placed, and counts them.
local ledger = require("server.quotas.ledger")
local policy = require("policies.quota")
local state = require("server.state")
local tables = require("util.tables")
local units = require("server.units")

---@class server.QuotaMeter
---@field package db server.Db
---@field package group table a PlanGroup
---@field package own table the namespace's QuotaLedger
---@field package rows table<string, table> all the quota's ledgers
---@field package limits table[] QuotaAmounts; those of node pools have `NodePool`
---@field package needed quota.Amounts
local Meter = {}
Meter.__index = Meter

--- How many copies may be placed now.
---@param wanted table the first of them, a PlanPlacement
---@return integer copies, string[] exhausted why none may
function Meter:room(wanted)
  local replaces = wanted.Previous and wanted.Previous.Reason ~= ""
  local previous = replaces and state.allocs.get(self.db, wanted.Previous.ID)
  local freed_in, freed = "", {}
  if previous and state.allocs.is_live(previous) then
    freed_in, freed = ledger.charge(previous.packed)
  end
  local copies, exhausted = math.maxinteger, {}
  for _, limit in ipairs(self.limits) do
    local pool = limit.NodePool
    local credit = (not pool or policy.covers(pool, freed_in)) and freed or {}
    local fit, reasons = policy.room(limit, ledger.sum(self.rows, pool), self.needed, credit)
    copies = math.min(copies, fit)
    for _, reason in ipairs(reasons) do
      exhausted[#exhausted + 1] = pool and ("%s in node pool %s"):format(reason, pool) or reason
    end
  end
  return copies, exhausted
end

--- Counts a copy that has its node.
---@param found server.Found
function Meter:take(found)
  local group = self.group
  if found.units then
    units.grant(group.Granted, group.Ask.units, found.units)
  end
  ledger.add(self.own, group.Ask.pool, found.units and policy.held(group.Granted) or self.needed, 1)
end

---@param db server.Db
---@param quota string
---@param namespace string
---@param group table a PlanGroup
---@return server.QuotaMeter?
return function(db, quota, namespace, group)
  local own = ledger.edit(db, quota, namespace)
  if not own then
    return nil
  end
  local whole = (ledger.limit(db, quota) or {}).RegionLimit
  local limits = tables.filter(whole and whole.NodePools, function(limit)
    return policy.covers(limit.NodePool, group.Ask.pool)
  end)
  return setmetatable({
    db = db,
    group = group,
    own = own,
    rows = ledger.all(db, quota),
    limits = tables.extend({ whole }, limits),
    needed = policy.needed(group.Granted, group.Ask.units),
  }, Meter)
end
