--- Whether two allocations may stand for one copy of a group for a while, on different nodes.
local overlap = {}

--- The ways to use a CSI volume that hold for two nodes at once.
local SHARED = {
  ["multi-node-reader-only"] = "read",
  ["multi-node-single-writer"] = "read",
  ["multi-node-multi-writer"] = "write",
}

---@param volume table a VolumeRequest
---@return string?
local function volume_obstacle(volume)
  local shared = volume.Type == "csi" and SHARED[volume.AccessMode]
  if volume.Sticky then
    return ("its volume %q is sticky"):format(volume.Name)
  elseif volume.Type == "csi" and not shared then
    return ("its volume %q attaches to one node at a time"):format(volume.Name)
  elseif not volume.ReadOnly and shared ~= "write" and volume.AccessMode ~= "multi-node-reader-only" then
    -- Host volumes of one name may well be one network share.
    return ("its volume %q would have two writers"):format(volume.Name)
  end
end

---@param group table
---@return string? reason why they may not
function overlap.obstacle(group)
  if group.Overlap and not group.Overlap.Enabled then
    return "its overlap block forbids it"
  elseif group.EphemeralDisk and group.EphemeralDisk.Migrate then
    return "its ephemeral disk migrates, which needs the old copy to have stopped"
  end
  local first
  for _, volume in pairs(group.Volumes or {}) do
    local reason = volume_obstacle(volume)
    first = reason and (not first or reason < first) and reason or first
  end
  return first
end

return overlap
