--- What a dynamic host volume must satisfy, and the choice of its node.
local host_volumes = require("server.state.host_volumes")
local location = require("drover.location")
local modes = require("util.volume_modes")
local state = require("server.state")
local tables = require("util.tables")

local rules = {}

local quote = location.quote

local USUAL_CAPABILITY = { AccessMode = "single-node-writer", AttachmentMode = "file-system" }
local ATTACHMENT_MODES = tables.set({ "file-system", "block-device" })
local ACCESS_MODES = tables.set({
  "single-node-reader-only",
  "single-node-writer",
  "single-node-single-writer",
  "single-node-multi-writer",
})

---@param volume table
---@param at drover.Location
local function check_names(volume, at)
  for setting, name in tables.sorted({ name = volume.Name, plugin_id = volume.PluginID }) do
    local problem = name ~= "" and modes.check_name(name)
    if problem then
      at:reject("%s %q %s", setting, name:sub(1, 200), problem)
    end
  end
  if volume.Name == "" then
    at:reject("missing name")
  end
end

---@param volume table
---@param at drover.Location
local function check_sizes(volume, at)
  local least, most, size =
    volume.RequestedCapacityMinBytes, volume.RequestedCapacityMaxBytes, volume.CapacityBytes
  if math.min(least, most, size) < 0 then
    at:reject("a capacity cannot be negative")
  elseif most > 0 and least > most then
    at:reject("capacity_max (%d) must be larger than capacity_min (%d)", most, least)
  elseif size > 0 and (size < least or most > 0 and size > most) then
    at:reject("capacity (%d) must be between capacity_min and capacity_max", size)
  end
end

---@param volume table
---@param at drover.Location
local function check_blocks(volume, at)
  for _, capability in ipairs(volume.RequestedCapabilities or {}) do
    if not ACCESS_MODES[capability.AccessMode] then
      at:reject("invalid access mode: %q", capability.AccessMode)
    end
    if not ATTACHMENT_MODES[capability.AttachmentMode] then
      at:reject("invalid attachment mode: %q", capability.AttachmentMode)
    end
  end
  local plain = tables.filter(volume.Constraints, function(rule)
    return not rule.Operand:find("^distinct_")
  end)
  if #plain < #(volume.Constraints or {}) then
    at:reject("a constraint cannot be distinct_*: host volumes of the same name are always on distinct hosts")
  elseif #plain > 256 then
    at:reject("it has more than 256 constraints")
  end
  require("policies.validate.placement")({ Constraints = plain }, at, {})
end

--- Checks a volume by itself, after clearing what the operation does not read.
---@param volume table a HostVolume
---@param operation "create"|"register"
---@return string? problem
function rules.check(volume, operation)
  local ctx = require("hooks").context({})
  local at, problems = location.root(ctx), ctx.errors
  volume.CapacityBytes = operation == "register" and volume.CapacityBytes or 0
  check_names(volume, at)
  check_sizes(volume, at)
  check_blocks(volume, at)
  if operation == "create" and volume.PluginID == "" and volume.ID == "" then
    at:reject("missing plugin_id")
  elseif operation == "register" and volume.NodeID == "" and volume.ID == "" then
    at:reject("node ID is required to register a volume")
  elseif operation == "register" and not volume.HostPath:find("^/[^\0]*$") then
    at:reject("host_path must be an absolute path, not %q", volume.HostPath)
  end
  return problems[1] and "volume validation failed: " .. table.concat(problems, "; ")
end

---@param plugin string
---@return string
local function plugin_attribute(plugin)
  return ("plugins.host_volume.%s.version"):format(plugin)
end

--- Any of the ready nodes that have the plugin, meet the constraints and have the name free.
---@param db server.Db
---@param volume table
---@return string? id, string? problem
local function choose_node(db, volume)
  local has_plugin = { LTarget = "${attr." .. plugin_attribute(volume.PluginID) .. "}", Operand = "is_set" }
  local suited = require("core.place").suited(db.store, {
    datacenters = { "*" },
    pool = volume.NodePool ~= "" and volume.NodePool or "all",
    constraints = tables.extend({ has_plugin }, volume.Constraints),
  })
  local taken, first = 0, math.random(math.max(#suited, 1))
  for step = 1, #suited do
    local id = suited[(first + step) % #suited + 1]
    if host_volumes.is_taken(db, id, volume.Name, volume.ID) then
      taken = taken + 1
    else
      local node = assert(state.nodes.contact(db, id))
      if node.Status == "ready" and node.SchedulingEligibility == "eligible" then
        return id
      end
    end
  end
  return nil,
    ("could not place volume %s: no node meets constraints: of %d that have the plugin %s and suit it, %d have a volume of that name and %d are not ready or not eligible"):format(
      quote(volume.Name),
      #suited,
      quote(volume.PluginID),
      taken,
      #suited - taken
    )
end

---@param db server.Db
---@param wanted table
---@param operation string
---@return string? problem
local function settle_node(db, wanted, operation)
  if wanted.NodePool ~= "" and not db:get(state.keys.node_pools(wanted.NodePool)) then
    return ("node pool %s does not exist"):format(quote(wanted.NodePool))
  end
  local id, problem = wanted.NodeID, nil
  if id == "" then
    id, problem = choose_node(db, wanted)
  end
  local node = id and state.nodes.contact(db, id)
  if not node then
    return problem or ("node %s does not exist"):format(quote(wanted.NodeID))
  elseif wanted.NodePool ~= "" and wanted.NodePool ~= "all" and wanted.NodePool ~= node.NodePool then
    return ("node %s is not in the node pool %s"):format(quote(node.ID), quote(wanted.NodePool))
  elseif operation == "create" and not node.Attributes[plugin_attribute(wanted.PluginID)] then
    return ("node %s has no host volume plugin %s"):format(quote(node.ID), quote(wanted.PluginID))
  end
  wanted.NodeID, wanted.NodePool = node.ID, node.NodePool
  if host_volumes.is_taken(db, node.ID, wanted.Name, wanted.ID) then
    return ("volume name %s already exists on node %s"):format(quote(wanted.Name), quote(node.ID))
  end
end

--- The first allocation that asked for a capability which the volume would lose.
---@param db server.Db
---@param users table[]
---@param wanted table
---@return string? problem
local function check_capabilities(db, users, wanted)
  local kept = {}
  for _, each in ipairs(wanted.RequestedCapabilities) do
    kept[host_volumes.term(each.AccessMode, each.AttachmentMode)] = true
  end
  for _, alloc in ipairs(users) do
    local group = assert(tables.find(state.allocs.job_version(db, alloc).TaskGroups, "Name", alloc.TaskGroup))
    for _, request in pairs(group.Volumes) do
      local is_this = request.Type == "host" and modes.source(request, alloc.Name) == wanted.Name
      if is_this and not kept[host_volumes.term(modes.needed(request))] then
        return ("allocation %s uses the capability %s, %s"):format(alloc.ID, modes.needed(request))
      end
    end
  end
end

--- Fills in what an update leaves out, and checks what it changes.
---@param db server.Db
---@param wanted table
---@param old table
---@param operation string
---@return string? problem
local function check_update(db, wanted, old, operation)
  local moves = operation == "register" and wanted.HostPath ~= old.HostPath
  if wanted.PluginID == "" and not moves then
    wanted.PluginID = old.PluginID
  end
  wanted.NodeID = wanted.NodeID ~= "" and wanted.NodeID or old.NodeID
  local users, most = host_volumes.users(db, old), wanted.RequestedCapacityMaxBytes
  if wanted.Name ~= old.Name then
    return ("its name cannot change from %s"):format(quote(old.Name))
  elseif wanted.NodeID ~= old.NodeID then
    return ("it cannot move from node %s"):format(quote(old.NodeID))
  elseif operation == "create" and most > 0 and most < old.CapacityBytes then
    return ("capacity_max (%d) cannot be less than existing provisioned capacity (%d)"):format(
      most,
      old.CapacityBytes
    )
  elseif users[1] and (moves or wanted.PluginID ~= old.PluginID) then
    return ("its path and plugin cannot change while allocation %s uses it"):format(users[1].ID)
  end
  return check_capabilities(db, users, wanted)
end

--- Checks a volume against the state, and completes it with its node and its defaults.
---@param db server.Db
---@param wanted table
---@param old table? the volume that it is to change
---@param operation "create"|"register"
---@return string? problem
function rules.complete(db, wanted, old, operation)
  if not db:get(state.keys.namespaces(wanted.Namespace)) then
    return ("volume validation failed: no such namespace %s"):format(quote(wanted.Namespace))
  elseif not (wanted.RequestedCapabilities or {})[1] then
    wanted.RequestedCapabilities = old and old.RequestedCapabilities or { USUAL_CAPABILITY }
  end
  -- A plugin must never be asked to delete a path that it did not make.
  wanted.PluginID = operation == "create" and wanted.PluginID or ""
  local problem = old and check_update(db, wanted, old, operation)
  return problem and ("cannot update volume %s: %s"):format(quote(wanted.ID), problem)
    or settle_node(db, wanted, operation)
end

return rules
