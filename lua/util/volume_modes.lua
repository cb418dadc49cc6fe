--- What a request for a host volume means, to servers and clients alike.
local modes = {}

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
