--- Quotas as the API has them: checking one, who may see it, and what is used of it.
local checks = require("acl.checks")
local crypto = require("core.crypto")
local keys = require("server.state.keys")
local ledger = require("server.quotas.ledger")
local policy = require("policies.quota")
local quote = require("drover.location").quote
local schema = require("schema")
local storage = require("server.quotas.storage")
local tables = require("util.tables")

local quotas = { rows = require("server.state.registry")("QuotaSpec", "Name", keys.quotas) }

local MOST_ENTRIES = 256

--- What Nomad's records have room for, and no quota limits.
local REFUSED = { "DiskMB", "IOPS", "SecretsMB", "NUMA", "Networks" }

---@param value any
---@return boolean
local function is_set(value)
  return value ~= nil and value ~= 0 and (type(value) ~= "table" or next(value) ~= nil)
end

--- Checks each entry of a list, and that no two have one name.
---@param list table[]?
---@param field string that names an entry
---@param noun string
---@param check fun(entry: table): string?
---@return string? problem
local function check_each(list, field, noun, check)
  local seen = {}
  for position, entry in ipairs(list or {}) do
    local name = entry[field]
    local problem = position > MOST_ENTRIES and ("there are over %d of these"):format(MOST_ENTRIES)
      or name == "" and "it has no name"
      or checks.text("its name is", name)
      or seen[name] and "it is limited twice"
      or check(entry)
    if problem then
      return ("%s %s: %s"):format(noun, quote(name), problem)
    end
    seen[name] = true
  end
end

---@param device table
---@return string? problem
local function check_device(device)
  return device.Count < 0 and "count cannot be negative; leave the device out for no limit"
    or (is_set(device.Constraints) or is_set(device.Affinities)) and "Constraints and Affinities are not supported"
    or nil
end

---@param amounts table QuotaAmounts
---@return string? problem
local function check_amounts(amounts)
  for _, field in ipairs(REFUSED) do
    if is_set(amounts[field]) then
      return ("a limit on %s is not supported"):format(field)
    end
  end
  return check_each(amounts.Devices, "Name", "device", check_device)
end

---@param limit table a QuotaPoolLimit
---@return string? problem
local function check_pool(limit)
  local stored = limit.Storage
  return stored
      and (stored.VariablesMB ~= 0 or stored.HostVolumesMB ~= 0)
      and "storage is limited by region only"
    or check_amounts(limit)
end

--- Also brings the three places for the limit on variables into agreement, and sets the Hash.
---@param limit table a QuotaLimit
---@return string? problem
local function complete_limit(limit)
  local whole = limit.RegionLimit
  if not whole then
    return "it has no region_limit"
  end
  local stored = whole.Storage or { VariablesMB = 0, HostVolumesMB = 0 }
  for _, older in ipairs({ limit.VariablesLimit, whole.VariablesLimit }) do
    stored.VariablesMB = stored.VariablesMB ~= 0 and stored.VariablesMB or older
  end
  whole.Storage, whole.VariablesLimit, limit.VariablesLimit = stored, 0, stored.VariablesMB
  limit.Hash = nil
  limit.Hash = crypto.digest("sha256", schema.type("QuotaLimit"):pack(limit))
  return check_amounts(whole) or check_each(whole.NodePools, "NodePool", "node_pool", check_pool)
end

--- Checks a quota, and completes it for storing.
---@param spec table
---@return string? problem
function quotas.complete(spec)
  return checks.name(spec.Name)
    or checks.text("description", spec.Description)
    or check_each(spec.Limits, "Region", "region", complete_limit)
end

--- The namespaces that have a quota.
---@param db server.Db
---@param name string
---@return string[]
function quotas.namespaces(db, name)
  return tables.map(db:scan(keys.quota_ledgers(name)), keys.last_part)
end

--- Whoever may do anything in a namespace may see what limits it.
---@param db server.Db
---@param caller acl.Caller
---@param name string
---@return boolean
function quotas.is_visible(db, caller, name)
  if caller:may("quota", "read") then
    return true
  end
  for _, namespace in ipairs(quotas.namespaces(db, name)) do
    if caller:in_namespace(namespace, "any") then
      return true
    end
  end
  return false
end

--- Amounts in the shape of the limit that they count against.
---@param limit table QuotaAmounts
---@param amounts quota.Amounts
---@return table QuotaAmounts
local function shaped_as(limit, amounts)
  local used = { NodePool = limit.NodePool }
  for _, plain in ipairs(policy.PLAIN) do
    used[plain[2]] = amounts[plain[1]] or 0
  end
  used.Devices = limit.Devices
    and tables.map(limit.Devices, function(device)
      return { Name = device.Name, Count = policy.devices(amounts, device.Name) }
    end)
  return used
end

--- What some ledgers use of a region's limit.
---@param whole table QuotaResources
---@param rows table<any, table> QuotaLedgers
---@return table QuotaResources
function quotas.used(whole, rows)
  local used = shaped_as(whole, ledger.sum(rows))
  used.Storage =
    { VariablesMB = storage.used(rows, "variables"), HostVolumesMB = storage.used(rows, "host_volumes") }
  used.NodePools = whole.NodePools
    and tables.map(whole.NodePools, function(limit)
      return shaped_as(limit, ledger.sum(rows, limit.NodePool))
    end)
  return used
end

---@param db server.Db
---@param spec table
---@return table QuotaUsage
function quotas.usage(db, spec)
  local usage =
    { Name = spec.Name, Used = {}, CreateIndex = spec.CreateIndex, ModifyIndex = spec.ModifyIndex }
  local limit, rows = tables.find(spec.Limits, "Region", db.settings.region), ledger.all(db, spec.Name)
  for _, row in pairs(rows) do
    usage.ModifyIndex = math.max(usage.ModifyIndex, row.ModifyIndex)
  end
  if limit then
    local used = quotas.used(limit.RegionLimit, rows)
    usage.Used[crypto.to_base64(limit.Hash)] =
      tables.merge(limit, { RegionLimit = used, VariablesLimit = used.Storage.VariablesMB })
  end
  return usage
end

return quotas
