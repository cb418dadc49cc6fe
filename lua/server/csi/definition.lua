--- The rules for what a user says of a CSI volume, when it is new and when it is changed.
local csi_claims = require("server.state.csi_claims")
local csi_plugins = require("server.state.csi_plugins")
local csi_volumes = require("server.state.csi_volumes")
local keys = require("server.state.keys")
local modes = require("csi.modes")
local problems = require("csi.problems")
local schema = require("schema")
local tables = require("util.tables")

local definition = {}

--- What an update replaces.
local REPLACED =
  { "RequestedCapabilities", "MountOptions", "Secrets", "RequestedCapacityMin", "RequestedCapacityMax" }

--- What an update may repeat or leave out, and not change.
local FIXED = {
  Name = "name",
  ExternalID = "external ID",
  PluginID = "plugin ID",
  SnapshotID = "snapshot ID",
  CloneID = "clone ID",
  Parameters = "parameters",
  RequestedTopologies = "topology request",
}

---@param volume table
---@return string? problem
local function check_capabilities(volume)
  for _, capability in ipairs(volume.RequestedCapabilities or {}) do
    if not modes.ACCESS[capability.AccessMode] then
      local known = table.concat(tables.keys(modes.ACCESS), ", ")
      return ("unknown volume access mode: %q is not one of %s"):format(capability.AccessMode, known)
    elseif not modes.ATTACHMENT[capability.AttachmentMode] then
      return ("unknown attachment mode: %q is not file-system or block-device"):format(
        capability.AttachmentMode
      )
    end
  end
  return not (volume.RequestedCapabilities or {})[1] and "must include at least one capability block" or nil
end

---@param volume table
---@return string? problem
local function check_topologies(volume)
  for _, list in pairs(volume.RequestedTopologies or {}) do
    for _, topology in ipairs(list) do
      if not next(topology.Segments or {}) then
        return "a topology is missing its segments"
      end
    end
  end
end

--- What can be told without the state.
---@param volume table a CSIVolume
---@return string? problem
function definition.check(volume)
  local least, most = volume.RequestedCapacityMin, volume.RequestedCapacityMax
  local problem = problems.with_name("volume id", volume.ID)
    or problems.with_name("plugin id", volume.PluginID)
    or volume.Name ~= "" and problems.with_name("volume name", volume.Name)
    or volume.SnapshotID ~= "" and volume.CloneID ~= "" and "only one of snapshot_id and clone_id is allowed"
    or (least < 0 or most < 0) and "a capacity cannot be negative"
    or most > 0 and most < least and ("capacity_max (%d bytes) is less than capacity_min (%d)"):format(
      most,
      least
    )
    or check_capabilities(volume)
    or check_topologies(volume)
  return problem and "validation: " .. problem
end

---@param value any
---@return boolean
local function is_given(value)
  return value ~= nil and value ~= "" and (type(value) ~= "table" or next(value) ~= nil)
end

---@param db server.Db
---@param old table
---@param new table
---@return string? problem
local function check_change(db, old, new)
  for field, name in tables.sorted(FIXED) do
    if is_given(new[field]) and not tables.deep_equal(new[field], old[field]) then
      return ("volume %s cannot be updated"):format(name)
    end
  end
  local claims, Options = csi_claims.of_volume(db, old), schema.type("CSIMountOptions")
  for _, claim in ipairs(claims) do
    if not modes.allows(new, claim) then
      return ("the capability %s with %s is in use"):format(claim.AccessMode, claim.AttachmentMode)
    end
  end
  if claims[1] and Options:pack(new.MountOptions or {}) ~= Options:pack(old.MountOptions or {}) then
    return "mount options cannot be updated while the volume is in use"
  elseif new.RequestedCapacityMax > 0 and new.RequestedCapacityMax < old.Capacity then
    return ("capacity_max is less than the volume's %d bytes, and it cannot shrink"):format(old.Capacity)
  end
end

--- The volume as it is to be stored.
---@param db server.Db
---@param given table a CSIVolume that has passed `check`
---@return table? volume, string? problem
function definition.apply(db, given)
  local volume = csi_volumes.get(db, given.Namespace, given.ID)
  local problem = volume and check_change(db, volume, given)
  if not db:get(keys.namespaces(given.Namespace)) then
    return nil, ("volume %s is in nonexistent namespace %s"):format(given.ID, given.Namespace)
  elseif not csi_plugins.get(db, given.PluginID) then
    return nil, ("no CSI plugin named: %s could be found"):format(given.PluginID)
  elseif problem then
    return nil, "unable to update volume: " .. problem
  elseif not volume then
    volume = {
      ID = given.ID,
      Namespace = given.Namespace,
      Capacity = 0,
      CreateIndex = db.index,
      CreateTime = db.now,
    }
    for field in pairs(FIXED) do
      volume[field] = given[field]
    end
    volume.Topologies = given.Topologies
  end
  for _, field in ipairs(REPLACED) do
    volume[field] = given[field]
  end
  volume.Context = is_given(given.Context) and given.Context or volume.Context
  volume.Capacity = math.max(volume.Capacity, given.Capacity)
  return volume
end

return definition
