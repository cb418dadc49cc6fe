--- A quota's limits, beside what is used of them in each region.
local format = require("cmd.lib.format")
local tables = require("util.tables")

local view = {}

local AMOUNTS = {
  { "CPU Usage", "CPU" },
  { "Core Usage", "Cores" },
  { "Memory Usage", "MemoryMB" },
  { "Memory Max Usage", "MemoryMaxMB" },
}

--- Asks each region that a quota limits.
---@param cli cmd.Session
---@param spec table
---@return table<string, table> usages, table<string, string> failures both by region
function view.usages(cli, spec)
  local usages, failures = {}, {}
  for _, limit in ipairs(spec.Limits or {}) do
    local usage, problem = cli.client.Quota.GetQuotaUsage({ Name = spec.Name, Region = limit.Region })
    usages[limit.Region], failures[limit.Region] = usage, not usage and problem or nil
  end
  return usages, failures
end

---@param used table? nil if it is not known
---@param limit table?
---@param field string
---@return string
local function fraction(used, limit, field)
  local most = limit and limit[field] or 0
  return ("%s / %s"):format(used and used[field] or "-", most == 0 and "inf" or math.max(most, 0))
end

---@param row string[] its first cells
---@param used table?
---@param limit table
---@return string[] row
local function with_amounts(row, used, limit)
  for _, amount in ipairs(AMOUNTS) do
    row[#row + 1] = fraction(used, limit, amount[2])
  end
  return row
end

---@param ... string
---@return string[][] rows only the headings: those given, and the amounts'
local function headed(...)
  return {
    tables.extend(
      { ... },
      tables.map(AMOUNTS, function(amount)
        return amount[1]
      end)
    ),
  }
end

---@param rows string[][]
---@param place string
---@param used table?
---@param limit table
local function add_devices(rows, place, used, limit)
  for _, device in ipairs(limit.Devices or {}) do
    local count = used and (tables.find(used.Devices, "Name", device.Name) or {}).Count
    rows[#rows + 1] = { place, device.Name, ("%s / %d"):format(count or "-", device.Count) }
  end
end

--- Prints the tables.
---@param cli cmd.Session
---@param spec table
---@return integer status 1 if a region could not be asked
function view.limits(cli, spec)
  local usages, failures = view.usages(cli, spec)
  local limits, pools = headed("Region"), headed("Region", "Node Pool")
  local devices = { { "Region", "Device Name", "Device Usage" } }
  local volumes = { { "Region", "Host Volumes Usage" } }
  table.insert(limits[1], "Variables Usage")
  table.sort(spec.Limits or {}, function(a, b)
    return a.Region < b.Region
  end)
  for _, limit in ipairs(spec.Limits or {}) do
    local region, whole = limit.Region, limit.RegionLimit
    local used = (select(2, next((usages[region] or {}).Used or {})) or {}).RegionLimit
    local row, stored = with_amounts({ region }, used, whole), used and used.Storage
    limits[#limits + 1] = tables.extend(row, { fraction(stored, whole.Storage, "VariablesMB") })
    if whole.Storage and whole.Storage.HostVolumesMB ~= 0 then
      volumes[#volumes + 1] = { region, fraction(stored, whole.Storage, "HostVolumesMB") }
    end
    add_devices(devices, region, used, whole)
    for _, pool in ipairs(whole.NodePools or {}) do
      local there = used and tables.find(used.NodePools, "NodePool", pool.NodePool)
      pools[#pools + 1] = with_amounts({ region, pool.NodePool }, there, pool)
      add_devices(devices, ("%s (pool %s)"):format(region, pool.NodePool), there, pool)
    end
  end
  cli:section("Quota Limits", limits[2] and format.columns(limits) or "No quota limits defined")
  for title, rows in tables.sorted({ Device = devices, ["Host Volume"] = volumes, ["Node Pool"] = pools }) do
    if rows[2] then
      cli:section(("Quota %s Limits"):format(title), format.columns(rows))
    end
  end
  if not next(failures) then
    return 0
  end
  cli:section("Lookup Failures")
  for region, problem in tables.sorted(failures) do
    cli:error('  * Failed to retrieve quota usage for region "%s": %s', region, problem)
  end
  return 1
end

return view
