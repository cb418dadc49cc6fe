--- Where the rest of the state meets quotas. For a namespace that has none, a write reads one row, and nothing of
--- `server.quotas` is loaded.
local keys = require("server.state.keys")
local schema = require("schema")
local tables = require("util.tables")

---@class state.quotas
local quotas = {}

--- The name of a namespace's quota.
---@param db server.Db
---@param namespace string
---@return string?
function quotas.named_by(db, namespace)
  local name = schema.text_of(db:get(keys.namespaces(namespace)), "Quota")
  return name ~= "" and name or nil
end

--- The same in a write, which remembers the answer.
---@param db server.Db
---@param namespace string
---@return string|false
local function quota_of(db, namespace)
  local known = db.edits.quotas or {}
  if known[namespace] == nil then
    db.edits.quotas, known[namespace] = known, quotas.named_by(db, namespace) or false
  end
  return known[namespace]
end

--- Counts an allocation that has ceased to be live (-1), or is so again (1).
---@param db server.Db
---@param alloc table a brief
---@param change integer
function quotas.count(db, alloc, change)
  local quota = quota_of(db, alloc.Namespace)
  if quota then
    require("server.quotas.ledger").count(db, quota, alloc, change)
  end
end

--- What limits, and counts, the copies of a group that are being placed.
---@param db server.Db
---@param namespace string
---@param group table a PlanGroup
---@return server.QuotaMeter?
function quotas.meter(db, namespace, group)
  local quota = quota_of(db, namespace)
  return quota and require("server.quotas.meter")(db, quota, namespace, group) or nil
end

--- The quota that kept some copies from being placed.
---@param db server.Db
---@param namespace string
---@param failed table<string, table> AllocMetrics by group
---@return string name empty if none did
function quotas.reached(db, namespace, failed)
  for _, metric in pairs(failed) do
    if metric.QuotaExhausted then
      return quota_of(db, namespace) or ""
    end
  end
  return ""
end

--- Whether a blocked evaluation names other limits, or other amounts, than those that it has just hit.
---@param eval table
---@param failed table<string, table> AllocMetrics by group
---@return boolean
function quotas.is_outdated(eval, failed)
  local before = eval.FailedTGAllocs or {}
  for group in pairs(tables.merge(before, failed)) do
    if not tables.deep_equal((failed[group] or {}).QuotaExhausted, (before[group] or {}).QuotaExhausted) then
      return true
    end
  end
  return false
end

--- Counts a row of storage that is about to be written.
---@param db server.Db
---@param kind "variables"|"host_volumes"
---@param namespace string
---@param id string
---@param row table? nil if it is being removed
function quotas.count_stored(db, kind, namespace, id, row)
  local quota = quota_of(db, namespace)
  if quota then
    require("server.quotas.storage").count(db, quota, kind, namespace, id, row)
  end
end

--- Why such a row may not be written.
---@param db server.Db
---@param kind "variables"|"host_volumes"
---@param namespace string
---@param id string
---@param row table
---@return string? problem
function quotas.refusal(db, kind, namespace, id, row)
  local quota = quota_of(db, namespace)
  return quota and require("server.quotas.storage").refusal(db, quota, kind, namespace, id, row) or nil
end

--- To be called after namespaces or quotas have been written.
---@param db server.Db
function quotas.rearrange(db)
  db.edits.quotas = nil
  if db:has_any(keys.quotas()) or db:has_any(keys.quota_ledgers()) then
    require("server.quotas.ledger").rearrange(db)
  end
end

return quotas
