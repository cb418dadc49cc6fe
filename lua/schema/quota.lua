--- Quotas, which limit what namespaces may use.
local schema = require("schema")
local size = require("util.size")

local MIB = 1024 * 1024

--- A number is MiB already; text may have a unit.
---@param text string
---@return integer? mebibytes, string? problem
local function to_mebibytes(text)
  if text:find("^%-?%d+$") then
    local number = math.tointeger(tonumber(text))
    return number, not number and "it is too large" or nil
  end
  local bytes, problem = size.parse(text)
  if bytes and bytes > 0 and bytes < MIB then
    return nil, "it is less than 1 MiB"
  end
  return bytes and bytes // MIB, problem
end

---@param text string
---@return string?
local function check_size(text)
  return select(2, to_mebibytes(text))
end

schema.record("QuotaSpec", {
  doc = "Limits that the namespaces which name it share.",
  { "Name", "string", hcl = "name", required = true },
  { "Description", "string", hcl = "description" },
  { "Limits", "[]QuotaLimit", hcl = "limit" },
  { "Hash", "bytes" },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("QuotaLimit", {
  { "Region", "string", hcl = "region" },
  { "RegionLimit", "?QuotaResources", hcl = "region_limit", once = true },
  { "VariablesLimit", "int", hcl = "variables_limit", doc = "The older name of Storage.VariablesMB." },
  { "Hash", "bytes" },
})

schema.record("QuotaAmounts", {
  doc = "In a limit, 0 is none, and less than 0 allows nothing.",
  { "CPU", "int", hcl = "cpu" },
  { "Cores", "int", hcl = "cores" },
  { "MemoryMB", "int", hcl = "memory" },
  { "MemoryMaxMB", "int", hcl = "memory_max" },
  { "Devices", "[]QuotaDevice", hcl = "device" },
  { "Storage", "?QuotaStorage", hcl = "storage", once = true, doc = "Not for a node pool." },
  { "DiskMB", "int", omitempty = true, doc = "Refused." },
  { "IOPS", "int", omitempty = true, doc = "Refused." },
  { "SecretsMB", "int", omitempty = true, doc = "Refused." },
  { "NUMA", "?map[any]", omitempty = true, doc = "Refused." },
  { "Networks", "[]any", omitempty = true, doc = "Refused." },
})

schema.record("QuotaResources", {
  { embed = "QuotaAmounts" },
  { "NodePools", "[]QuotaPoolLimit", hcl = "node_pool" },
  { "VariablesLimit", "int", omitempty = true, doc = "Read as Storage.VariablesMB." },
})

schema.record("QuotaPoolLimit", { { "NodePool", "string", label = true }, { embed = "QuotaAmounts" } })

schema.record("QuotaDevice", {
  { "Name", "string", label = true },
  { "Count", "int", hcl = "count", doc = "0 allows none." },
  { "Constraints", "[]any", doc = "Refused." },
  { "Affinities", "[]any", doc = "Refused." },
})

schema.record("QuotaStorage", {
  { "VariablesMB", "int" },
  { "HostVolumesMB", "int" },
  hcl_fields = {
    { "VariablesMBText", "string", hcl = "variables", check = check_size },
    { "HostVolumesMBText", "string", hcl = "host_volumes", check = check_size },
  },
  hcl_finish = function(storage)
    for _, name in ipairs({ "VariablesMB", "HostVolumesMB" }) do
      storage[name], storage[name .. "Text"] = to_mebibytes(storage[name .. "Text"] or "0"), nil
    end
  end,
})

schema.record("QuotaUsage", {
  { "Name", "string" },
  { "Used", "map[QuotaLimit]", doc = "In the region that is asked, under its limit's Hash." },
  { "CreateIndex", "uint" },
  { "ModifyIndex", "uint" },
})

schema.record("QuotaLedger", {
  doc = "What one namespace uses.",
  {
    "Pools",
    "map[map[int]]",
    doc = "By the node pool that jobs name: amounts, as policies/quota.lua has them.",
  },
  { "Storage", "map[int]", doc = "Bytes of `variables` and of `host_volumes`." },
  { "ModifyIndex", "uint" },
})
