--- Stages and publishes CSI volumes on this node, and undoes that.
---
--- A record is on the disk before the plugin is called, and goes only when all is undone. Every call may
--- be repeated, so whatever is cut short can be finished from the record, or undone.
local BOOT_ID = require("util.boot_id")
local Registry = require("client.csi.registry")
local files = require("util.files")
local modes = require("csi.modes")
local problems = require("csi.problems")
local tables = require("util.tables")
local logger = require("log").named("client.csi")

local mounts = {}

---@alias client.CSIClaim { AllocID: string, Namespace: string, VolumeID: string }

---@param claim client.CSIClaim
---@return string
local function volume_of(claim)
  return claim.Namespace .. "/" .. claim.VolumeID
end

---@param claim client.CSIClaim
---@return string
local function name_of(claim)
  local digest = require("core.crypto").digest("sha256", volume_of(claim))
  return ("%s.%016x"):format(claim.AllocID, (">i8"):unpack(digest))
end

---@type table<client.Client, table<string, table>>
local loaded = setmetatable({}, { __mode = "k" })

--- The ClientCSIMounts, by name.
---@param client client.Client
---@return table<string, table>
local function records(client)
  loaded[client] = loaded[client]
    or client.store:csi_mounts(function(problem)
      logger:error("cannot read the record of a mount", "error", problem)
    end)
  return loaded[client]
end

--- Whether another allocation has the volume; with `mounted`, only one that has it since this boot.
---@param client client.Client
---@param record table
---@param mounted boolean?
---@return boolean
local function is_shared(client, record, mounted)
  for _, other in pairs(records(client)) do
    if other ~= record and volume_of(other) == volume_of(record) then
      if not mounted or other.Boot == record.Boot and tables.find(other.Targets, "Published", true) then
        return true
      end
    end
  end
  return false
end

-- Paths are relative to the plugin's directory, which it and the host see in different places.

---@param record table
---@return string
local function staging_of(record)
  return "/staging/" .. volume_of(record)
end

---@param record table
---@return string
local function targets_of(record)
  return ("/per-alloc/%s/%s"):format(record.AllocID, record.VolumeID)
end

---@param use table
---@return string
local function target_name(use)
  return ("%s-%s-%s"):format(use.Mode == modes.READ and "ro" or "rw", use.AttachmentMode, use.AccessMode)
end

--- Where a volume is on the host, if it has been published since the machine started.
---@param client client.Client
---@param claim client.CSIClaim
---@param use table
---@return string?
function mounts.path(client, claim, use)
  local record = records(client)[name_of(claim)]
  local target = record and record.Boot == BOOT_ID and tables.find(record.Targets, "Name", target_name(use))
  return target and target.Published and ("%s%s/%s"):format(record.Directory, targets_of(record), target.Name)
    or nil
end

--- Saves what is about to be done.
---@param client client.Client
---@param claim client.CSIClaim
---@param volume table
---@param use table
---@param instance client.CSIInstance
---@return table? record, table|string? target_or_problem
local function intend(client, claim, volume, use, instance)
  local name = name_of(claim)
  local record = records(client)[name] or tables.merge(claim, { Targets = {} })
  for _, target in ipairs(record.Targets) do
    target.Published = target.Published and record.Boot == BOOT_ID
  end
  record.PluginID, record.ExternalID, record.Boot = volume.PluginID, volume.ExternalID, BOOT_ID
  record.Directory, record.Staged = instance.volumes, instance.info.NodeInfo.RequiresNodeStageVolume
  local target = tables.find(record.Targets, "Name", target_name(use))
  if not target then
    target = { Name = target_name(use), AccessMode = use.AccessMode, AttachmentMode = use.AttachmentMode }
    table.insert(record.Targets, target)
  end
  records(client)[name], record.Mode = record, math.max(record.Mode or use.Mode, use.Mode)
  local ok, problem = client.store:save_csi_mount(name, record)
  for _, path in ipairs({ targets_of(record), record.Staged and staging_of(record) or nil }) do
    if ok then
      ok, problem = files.make_directories(record.Directory .. path)
    end
  end
  return ok and record, problem or target
end

--- Grows what is on a volume that may have been expanded while no node had it. One that cannot grow is still used.
---@param instance client.CSIInstance
---@param call table as it was published
---@param volume table
---@return string? problem only one that may pass
local function grow(instance, call, volume)
  local range = { required_bytes = volume.RequestedCapacityMin, limit_bytes = volume.RequestedCapacityMax }
  local request = tables.merge(call, { volume_path = call.target_path, capacity_range = range })
  local _, problem = instance:call("NodeExpandVolume", request)
  if problem and not problems.is_passing(problem) then
    logger:warn("cannot grow what is on an expanded volume", "volume_id", volume.ID, "error", problem)
    return nil
  end
  return problem
end

---@param client client.Client
---@param claim client.CSIClaim
---@param request table a VolumeRequest
---@param granted { Volume: table, PublishContext: table?, Grow: boolean? } the reply to the claim
---@return string? problem
function mounts.publish(client, claim, request, granted)
  local registry, volume, use = Registry.of(client), granted.Volume, modes.of(request)
  local _ <close> = registry.turns:take(volume_of(claim))
  local instance, problem = registry:find(volume.PluginID, "node")
  if not instance then
    return problem
  end
  local record, target = intend(client, claim, volume, use, instance)
  if not record then
    return target --[[@as string]]
  end
  ---@cast target table
  local call = {
    volume_id = volume.ExternalID,
    publish_context = granted.PublishContext,
    staging_target_path = record.Staged and instance.base .. staging_of(record) or nil,
    target_path = ("%s%s/%s"):format(instance.base, targets_of(record), target.Name),
    volume_capability = modes.capability(use, modes.mount_options(volume, request)),
    readonly = request.ReadOnly,
    secrets = volume.Secrets,
    volume_context = volume.Context,
  }
  if record.Staged and not is_shared(client, record, true) then
    problem = select(2, instance:call("NodeStageVolume", call))
  end
  problem = problem or select(2, instance:call("NodePublishVolume", call))
  if not problem and granted.Grow and use.Mode == modes.WRITE and instance.info.NodeInfo.SupportsExpand then
    problem = grow(instance, call, volume)
  end
  if problem then
    return problem
  end
  target.Published = true
  return (select(2, client.store:save_csi_mount(name_of(claim), record)))
end

---@param instance client.CSIInstance
---@param name string
---@param request table
---@return string? problem
local function undo(instance, name, request)
  local _, problem, code = instance:call(name, request)
  return code ~= "NotFound" and problem or nil
end

--- Removes the empty directories of a path beneath the plugin's, and so never any data.
---@param record table
---@param path string
local function tidy(record, path)
  while path:find("^/[^/]+/") do
    os.remove(record.Directory .. path)
    path = files.directory_of(path)
  end
end

--- Unpublishes a volume, and unstages it if no other allocation has it.
---@param client client.Client
---@param claim client.CSIClaim
---@return string? problem
function mounts.unpublish(client, claim)
  local registry, name = Registry.of(client), name_of(claim)
  local _ <close> = registry.turns:take(volume_of(claim))
  local record = records(client)[name]
  if not record then
    return nil
  end
  local instance, problem = registry:find(record.PluginID, "node")
  if not instance then
    return problem
  end
  for _, target in ipairs(record.Targets) do
    local path = targets_of(record) .. "/" .. target.Name
    target.Published = false
    problem = undo(
      instance,
      "NodeUnpublishVolume",
      { volume_id = record.ExternalID, target_path = instance.base .. path }
    )
    if problem then
      return problem
    end
    tidy(record, path)
  end
  if record.Staged and not is_shared(client, record) then
    local path = instance.base .. staging_of(record)
    problem =
      undo(instance, "NodeUnstageVolume", { volume_id = record.ExternalID, staging_target_path = path })
    if problem then
      return problem
    end
    tidy(record, staging_of(record))
  end
  records(client)[name] = nil
  client.store:remove_csi_mount(name)
end

--- Has the plugin grow what is on a volume that the controller has expanded.
---@param client client.Client
---@param claim client.CSIClaim
---@param range table a CSICapacityRange
---@return table? reply, string? problem
function mounts.expand(client, claim, range)
  local registry = Registry.of(client)
  local _ <close> = registry.turns:take(volume_of(claim))
  local record = records(client)[name_of(claim)]
  local target = record and tables.find(record.Targets, "Published", true)
  if not target then
    return nil, problems.passing("the volume is not published on this node yet")
  end
  local instance, problem = registry:find(record.PluginID, "node")
  if not instance then
    return nil, problem
  end
  return instance:call("NodeExpandVolume", {
    volume_id = record.ExternalID,
    volume_path = ("%s%s/%s"):format(instance.base, targets_of(record), target.Name),
    staging_target_path = record.Staged and instance.base .. staging_of(record) or nil,
    capacity_range = { required_bytes = range.RequiredBytes, limit_bytes = range.LimitBytes },
    volume_capability = modes.capability(target),
  })
end

--- Whether an allocation's tasks may be using its volumes, or may come to.
---@param client client.Client
---@param id string
---@return boolean
function mounts.in_use(client, id)
  return client.allocs[id] ~= nil and not client.allocs[id]:is_over()
end

--- The records of allocations that the client no longer has.
---@param client client.Client
---@return table[]
function mounts.orphans(client)
  local found = {}
  for _, record in pairs(records(client)) do
    found[#found + 1] = not client.allocs[record.AllocID] and record or nil
  end
  return found
end

return mounts
