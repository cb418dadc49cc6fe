--- Nodes in total, and a page of them with what each has given out.
local accounts = require("core.accounts")
local census = require("server.overview.census")
local codec = require("core.codec")
local duration = require("util.duration")
local resources = require("server.resources")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

local nodes = {}

local PROFILES, USAGE = string.char(state.keys.PLACE), string.char(state.keys.PLACE + 1)

schema.record("DriverHealth", {
  { "Detected", "bool" },
  { "Healthy", "bool" },
  { "HealthDescription", "string" },
  { "UpdateTime", "time" },
})
schema.record(
  "CountedNode",
  { { embed = "NodeHeading" }, { "StatusUpdatedAt", "int" }, { "Drivers", "map[DriverHealth]" } }
)

schema.record("NamedNode", { { "ID", "string" }, { "Name", "string" } })

local SILENCES = {
  down = "It has stopped sending heartbeats, and its allocations are lost.",
  disconnected = "It has stopped sending heartbeats, and its allocations are being waited for.",
}

---@param sum table Amounts
---@param cpu integer
---@param memory integer
---@param disk integer
local function add(sum, cpu, memory, disk)
  sum.CPU, sum.MemoryMB, sum.DiskMB = sum.CPU + cpu, sum.MemoryMB + memory, sum.DiskMB + disk
end

---@param cpu integer?
---@param memory integer?
---@param disk integer?
---@return table Amounts
local function amounts(cpu, memory, disk)
  return { CPU = cpu or 0, MemoryMB = memory or 0, DiskMB = disk or 0 }
end

---@param node table a CountedNode
---@return table? Problem
local function problem_of(node)
  if SILENCES[node.Status] then
    local time = node.StatusUpdatedAt * duration.SECOND
    return { Kind = node.Status, ID = node.ID, Name = node.Name, Message = SILENCES[node.Status], Time = time }
  end
  for name, driver in pairs(node.Drivers or {}) do
    if driver.Detected and not driver.Healthy then
      local message = ("The %s driver is unhealthy: %s"):format(name, driver.HealthDescription)
      return { Kind = "driver", ID = node.ID, Name = node.Name, Message = message, Time = driver.UpdateTime }
    end
  end
end

--- A key that sorts by name, with "node-9" before "node-10". It is also the token of a page.
---@param node table a NamedNode
---@return string
local function place_of(node)
  local padded = node.Name:sub(1, 128):lower():gsub("%d+", function(digits)
    return ("0"):rep(8 - #digits) .. digits
  end)
  return padded:gsub("[^%w.-]", "_") .. "," .. node.ID
end

local places_of_all = census.remembered({ state.keys.nodes() }, function(db)
  local places, Named = {}, schema.type("NamedNode")
  census.each(db, state.keys.nodes(), function(packed)
    places[#places + 1] = place_of(assert(Named:unpack(packed)))
  end)
  table.sort(places)
  return places
end)

local count_nodes = census.remembered({ state.keys.nodes() }, function(db)
  local totals = { Total = 0, Draining = 0, Ineligible = 0, Capacity = amounts() }
  totals.ByStatus, totals.ByDatacenter, totals.ByPool, totals.ByClass = {}, {}, {}, {}
  local problems, down, Counted = {}, {}, schema.type("CountedNode")
  census.each(db, state.keys.nodes(), function(packed)
    local node = assert(Counted:unpack(packed))
    census.add(totals, "Total")
    census.add(totals.ByStatus, node.Status)
    census.add(totals.ByDatacenter, node.Datacenter)
    census.add(totals.ByPool, node.NodePool)
    if node.NodeClass ~= "" then
      census.add(totals.ByClass, node.NodeClass)
    end
    problems[#problems + 1] = problem_of(node)
    if node.Status == "down" then
      down[USAGE .. node.ID] = true
      return
    elseif node.Drain or node.SchedulingEligibility ~= "eligible" then
      census.add(totals, node.Drain and "Draining" or "Ineligible")
    end
    add(totals.Capacity, accounts.capacity(db.store:get(PROFILES .. node.ID) or ""))
  end)
  totals.Problems = census.latest(problems, "Time", census.MOST_PROBLEMS)
  return { totals = totals, down = down }
end)

--- It gives the NodeTotals. A placement changes only the small rows of usage, so the nodes are not read again.
nodes.totals = census.remembered({ state.keys.nodes(), USAGE }, function(db)
  local counted, used = count_nodes(db), amounts()
  census.each(db, USAGE, function(usage, key)
    if not counted.down[key] then
      add(used, accounts.used(usage))
    end
  end)
  return tables.merge(counted.totals, { Used = used })
end)

---@param node table a NodeHeading
---@param request table
---@return boolean
local function is_wanted(node, request)
  for _, field in ipairs({ "NodePool", "NodeClass" }) do
    if request[field] ~= "" and request[field] ~= node[field] then
      return false
    end
  end
  local in_datacenter = request.Datacenter == "" or request.Datacenter == node.Datacenter
  for pattern in request.Datacenter:gmatch("[^,]+") do -- as a job names them
    in_datacenter = in_datacenter or require("util.glob").matches(pattern, node.Datacenter)
  end
  if not in_datacenter then
    return false
  end
  local status, text = request.Status, request.Search:lower()
  local standing = node.Status ~= "down" and (node.Drain and "draining" or node.SchedulingEligibility)
  return (status == "" or status == node.Status or status == standing)
      and (node.Name:lower():find(text, 1, true) or node.Address:find(text, 1, true) or node.ID:sub(1, #text) == text)
      and true
    or false
end

---@param db server.Db
---@param id string
---@param visible (fun(namespace: string): boolean)?
---@return table[] AllocOutline
local function holders_of(db, id, visible)
  local found = {}
  for _, alloc in ipairs(state.allocs.of_node(db, id)) do
    if alloc.Holding and (not visible or visible(alloc.Namespace)) then
      local total = resources.total(state.allocs.granted(alloc.packed))
      alloc.Used, found[#found + 1] = amounts(total.cpu, total.memory, total.disk), alloc
    end
  end
  return found
end

---@param db server.Db
---@param request table
---@return table? reply, string? problem, integer? status
function nodes.page(db, request)
  -- `visible` is about the allocations' namespaces, and hides no node.
  local paging = setmetatable({ visible = false }, { __index = request })
  local by_name = request.Prefix == ""
    and census.as_table(places_of_all(db), function(place)
      return assert(db.store:get(state.keys.nodes(place:match(",(.*)"))))
    end)
  local reply, problem, status = state.listing.page(by_name or db, paging, "Nodes", {
    prefix = state.keys.nodes() .. request.Prefix,
    token = by_name and tostring or nil,
    resume = by_name and tostring or nil,
    record = "NodeOutline",
    item = function(packed)
      local node = assert(schema.type("NodeHeading"):unpack(packed))
      if not is_wanted(node, request) then
        return nil
      end
      local own = schema.text_of(codec.field(packed, "Attributes"), "drover.version")
      node.Version = own ~= "" and own or node.Version
      return node
    end,
  })
  for _, node in ipairs(reply and reply.Nodes or {}) do
    local cpu, memory, disk, count = accounts.used(db:get(USAGE .. node.ID) or "")
    node.Used, node.Allocations = amounts(cpu, memory, disk), count
    node.Capacity = amounts(accounts.capacity(db.store:get(PROFILES .. node.ID) or ""))
    node.Allocs = request.Allocs and holders_of(db, node.ID, request.visible) or nil
  end
  return reply, problem, status
end

return nodes
