--- What a request for a host volume means, to servers and clients alike.
local modes = {}

local LONGEST_NAME = 128

--- Plugins put names into paths, and a plugin's ID is the name of its file.
---@param name string of a volume or of a plugin
---@return string? problem
function modes.check_name(name)
  if name:find("[/\\]") or name:find("^%.%.?$") then
    return "must not hold a path"
  elseif not modes.can_list(name) then
    return ("must be 1 to %d bytes long, with no control characters"):format(LONGEST_NAME)
  end
end

--- Whether servers can offer a volume under a name.
---@param name string
---@return boolean
function modes.can_list(name)
  return name ~= "" and #name <= LONGEST_NAME and not name:find("%c")
end

---@param request table a VolumeRequest of any type
---@param alloc_name string
---@return string
function modes.source(request, alloc_name)
  return request.PerAlloc and request.Source .. (alloc_name:match("%[%d+%]$") or "") or request.Source
end

--- The capability that it needs of a dynamic volume.
---@param request table a VolumeRequest
---@return string access, string attachment
function modes.needed(request)
  local usual = request.ReadOnly and "single-node-reader-only" or "single-node-writer"
  return request.AccessMode ~= "" and request.AccessMode or usual,
    request.AttachmentMode ~= "" and request.AttachmentMode or "file-system"
end

---@param request table a VolumeRequest
---@return "read"|"write"|"sole"
function modes.use(request)
  return request.ReadOnly and "read"
    or request.AccessMode == "single-node-single-writer" and "sole"
    or "write"
end

--- For each use, those that rule it out.
modes.RIVALS = { read = {}, write = { "sole" }, sole = { "sole", "write" } }

return modes
