--- Rules for the volumes that a group asks for.
local check = require("policies.validate.check")

local check_host_access = check.one_of(
  "access_mode",
  "",
  "single-node-reader-only",
  "single-node-writer",
  "single-node-single-writer",
  "single-node-multi-writer"
)

---@param volume table
---@param at drover.Location
---@param count integer
local function csi(volume, at, count)
  check.given(at, "attachment_mode", volume.AttachmentMode)
  check.given(at, "access_mode", volume.AccessMode)
  if volume.AttachmentMode == "block-device" and volume.MountOptions then
    at:reject("a block device cannot have mount_options")
  end
  local mode = volume.AccessMode
  local single = mode == "single-node-reader-only"
    or mode == "single-node-writer"
    or mode == "multi-node-single-writer" and not volume.ReadOnly
  if single and count > 1 and not volume.PerAlloc then
    at:reject("access_mode %q allows one allocation, but count is %d; consider per_alloc", mode, count)
  end
end

---@param volume table
---@param at drover.Location
---@param group table
---@param job table
local function per_alloc(volume, at, group, job)
  if job.Type == "system" or job.Type == "sysbatch" then
    at:reject("a %s job cannot use per_alloc", job.Type)
  end
  if group.Update and group.Update.Canary > 0 then
    at:reject("per_alloc cannot be used with canaries")
  end
  if volume.Sticky then
    at:reject("set per_alloc or sticky, not both")
  end
end

---@param group table
---@param at drover.Location
---@param job table
return function(group, at, job)
  local names = {}
  for name in pairs(group.Volumes) do
    names[#names + 1] = name
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local volume, inside = group.Volumes[name], at:inside("volume", name)
    check.given(inside, "source", volume.Source)
    if volume.Type == "csi" then
      csi(volume, inside, group.Count)
    else
      check_host_access(inside, volume.AccessMode)
      if volume.MountOptions then
        inside:reject("a host volume cannot have mount_options")
      end
    end
    if volume.AccessMode:find("reader%-only$") and not volume.ReadOnly then
      inside:reject("access_mode %q needs read_only = true", volume.AccessMode)
    end
    if volume.PerAlloc then
      per_alloc(volume, inside, group, job)
    end
  end
end
