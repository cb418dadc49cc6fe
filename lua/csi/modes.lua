--- The ways in which a CSI volume can be used, and which of them rule each other out.
local modes = { READ = 0, WRITE = 1 }

--- The state in which a node gives up a claim that it has undone.
modes.UNPUBLISHED = 1

--- With their numbers in the CSI protocol.
modes.ACCESS = {
  ["single-node-writer"] = 1,
  ["single-node-reader-only"] = 2,
  ["multi-node-reader-only"] = 3,
  ["multi-node-single-writer"] = 4,
  ["multi-node-multi-writer"] = 5,
}

--- With their numbers in the node protocol.
modes.ATTACHMENT = { ["block-device"] = 1, ["file-system"] = 2 }

---@alias csi.Use { Mode: integer, AccessMode: string }

---@param request table a VolumeRequest
---@return table use with its attachment mode too
function modes.of(request)
  return {
    Mode = request.ReadOnly and modes.READ or modes.WRITE,
    AccessMode = request.AccessMode,
    AttachmentMode = request.AttachmentMode,
  }
end

---@param use csi.Use
---@param other csi.Use
---@return boolean
local function excludes(use, other)
  return use.AccessMode:find("^single") ~= nil
    or use.Mode == modes.WRITE and other.Mode == modes.WRITE and use.AccessMode ~= "multi-node-multi-writer"
end

--- Whether two allocations cannot use a volume in these ways at once.
---@param a csi.Use
---@param b csi.Use
---@return boolean
function modes.conflict(a, b)
  return excludes(a, b) or excludes(b, a)
end

--- Whether any use that a volume allows would conflict with this one.
---@param volume table
---@param use csi.Use
---@return boolean
function modes.can_conflict(volume, use)
  for _, capability in ipairs(volume.RequestedCapabilities) do
    local mode = capability.AccessMode:find("reader") and modes.READ or modes.WRITE
    if modes.conflict(use, { Mode = mode, AccessMode = capability.AccessMode }) then
      return true
    end
  end
  return false
end

---@param volume table
---@param use { AccessMode: string, AttachmentMode: string }
---@return boolean
function modes.allows(volume, use)
  for _, capability in ipairs(volume.RequestedCapabilities) do
    if capability.AccessMode == use.AccessMode and capability.AttachmentMode == use.AttachmentMode then
      return true
    end
  end
  return false
end

--- A job's mount options win over the volume's, each on its own.
---@param volume table
---@param request table? a VolumeRequest
---@return table CSIMountOptions
function modes.mount_options(volume, request)
  local own, usual = request and request.MountOptions or {}, volume.MountOptions or {}
  return {
    FSType = (own.FSType or "") ~= "" and own.FSType or usual.FSType,
    MountFlags = own.MountFlags or usual.MountFlags,
  }
end

--- A VolumeCapability of the CSI protocol.
---@param use { AccessMode: string?, AttachmentMode: string? }
---@param options table? CSIMountOptions
---@return table
function modes.capability(use, options)
  local block = use.AttachmentMode == "block-device"
  return {
    access_mode = { mode = modes.ACCESS[use.AccessMode] },
    block = block and {} or nil,
    mount = not block
        and { fs_type = options and options.FSType, mount_flags = options and options.MountFlags }
      or nil,
  }
end

return modes
