--- What each namespace with a quota uses. A ledger changes in the same write as what it counts, so it is exact.
local codec = require("core.codec")
local keys = require("server.state.keys")
local policy = require("policies.quota")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.quota")

local ledger = {}

local Ledger = schema.type("QuotaLedger")

---@param packed string?
---@return table QuotaLedger
local function open(packed)
  local row = packed and assert(Ledger:unpack(packed)) or { ModifyIndex = 0 }
  row.Pools, row.Storage = row.Pools or {}, row.Storage or {}
  return row
end

--- A namespace's ledger, to change. It has none while its quota has not been copied to this region.
---@param db server.Db
---@param quota string
---@param namespace string
---@return table? QuotaLedger
function ledger.edit(db, quota, namespace)
  local key = keys.quota_ledgers(quota, namespace)
  return db:edit(key, function()
    local packed = db:get(key)
    return packed and open(packed)
  end, function(_, row)
    if Ledger:pack(row) ~= db:get(key) then
      row.ModifyIndex = db.index
      db:put(key, Ledger:pack(row))
    end
  end)
end

--- The ledgers of a quota, by namespace, with what this write has changed.
---@param db server.Db
---@param quota string
---@return table<string, table>
function ledger.all(db, quota)
  local rows, found, values = {}, db:scan(keys.quota_ledgers(quota))
  for position, key in ipairs(found) do
    rows[keys.last_part(key)] = db.edits and db.edits[key] or open(values[position])
  end
  return rows
end

--- What the allocations in some ledgers hold.
---@param rows table<any, table>
---@param pool string? only those that count against this pool's limit
---@return quota.Amounts
function ledger.sum(rows, pool)
  local sum = {}
  for _, row in pairs(rows) do
    for name, amounts in pairs(row.Pools) do
      if not pool or policy.covers(pool, name) then
        policy.add(sum, amounts, 1)
      end
    end
  end
  return sum
end

---@param row table a QuotaLedger
---@param pool string
---@param amounts quota.Amounts
---@param times integer
function ledger.add(row, pool, amounts, times)
  local sum = row.Pools[pool] or {}
  policy.add(sum, amounts, times)
  row.Pools[pool] = next(sum) and sum
end

--- What a stored allocation counts for, and the pool that its job named when it was placed.
---@param packed string
---@return string pool, quota.Amounts
function ledger.charge(packed)
  return schema.text_of(codec.field(packed, "Metrics"), "NodePool"), policy.held(state.allocs.granted(packed))
end

---@param db server.Db
---@param quota string
---@param alloc table a brief
---@param change integer
function ledger.count(db, quota, alloc, change)
  local row = ledger.edit(db, quota, alloc.Namespace)
  if row then
    local pool, amounts = ledger.charge(alloc.packed)
    ledger.add(row, pool, amounts, change)
    state.evals.unblock(db)
  end
end

--- The part of a quota that holds in this region.
---@param db server.Db
---@param quota string
---@return table? QuotaLimit
function ledger.limit(db, quota)
  return tables.find((db:get_as(keys.quotas(quota), "QuotaSpec") or {}).Limits, "Region", db.settings.region)
end

--- Counts what a namespace uses from what is stored.
---@param db server.Db
---@param namespace string
---@return table QuotaLedger
function ledger.take_stock(db, namespace)
  local row = open(nil)
  for _, key in ipairs((db:scan(keys.job_allocs(namespace)))) do
    local packed = assert(db:get(keys.allocs(keys.last_part(key))))
    if state.allocs.is_live(state.allocs.brief(packed)) then
      local pool, amounts = ledger.charge(packed)
      ledger.add(row, pool, amounts, 1)
    end
  end
  row.Storage = require("server.quotas.storage").take_stock(db, namespace)
  return row
end

--- Gives a ledger to exactly the namespaces that have a quota, and wakes what may fit now.
---@param db server.Db
function ledger.rearrange(db)
  local unwanted = tables.set((db:scan(keys.quota_ledgers())))
  for _, namespace in ipairs(tables.map(db:scan(keys.namespaces()), keys.last_part)) do
    local quota = state.quotas.named_by(db, namespace)
    local key = quota and db:get(keys.quotas(quota)) and keys.quota_ledgers(quota, namespace)
    if key and unwanted[key] then
      unwanted[key] = nil
    elseif key then
      db:put(key, Ledger:pack(tables.merge(ledger.take_stock(db, namespace), { ModifyIndex = db.index })))
    end
  end
  for key in tables.sorted(unwanted) do
    db:delete(key)
  end
  state.evals.unblock(db)
end

return ledger
