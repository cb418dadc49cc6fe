--- This node's dynamic host volumes. Operations on one name take turns, and each can be repeated.
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local modes = require("util.volume_modes")
local plugins = require("client.volumes.plugins")
local schema = require("schema")
local tables = require("util.tables")
local turns = require("async.turns")
local logger = require("log").named("client.volumes")

local dynamic = {}

--- A registration lists every volume, so the more there are, the longer changes are gathered for one.
local GATHERING_PER_VOLUME, LONGEST_GATHERING = duration.MILLISECOND // 2, 5 * duration.SECOND
local RESTORERS, UNLISTABLE = 8, tonumber("711", 8)

---@class client.DynamicVolumes
---@field package client client.Client
---@field package saved table<string, table> ClientVolumes, by name
---@field package unrestored table<string, true> those that are offered, but that their plugins have not confirmed yet
---@field package listed integer
---@field package announcing boolean?
---@field package turns async.Turns by name
local Volumes = {}
Volumes.__index = Volumes

---@param client client.Client
---@return client.DynamicVolumes
function dynamic.of(client)
  client.dynamic_volumes = client.dynamic_volumes
    or setmetatable({ client = client, saved = {}, unrestored = {}, turns = turns(), listed = 0 }, Volumes)
  return client.dynamic_volumes
end

function Volumes:announce()
  if not self.announcing then
    self.announcing = true
    async.spawn(function()
      async.sleep(math.min(self.listed * GATHERING_PER_VOLUME, LONGEST_GATHERING))
      self.announcing = false
      self.client.presence:announce()
    end)
  end
end

--- Lists a volume in the node, or with no path takes it out.
---@param volume table
---@param path string?
function Volumes:offer(volume, path)
  local node = self.client.node
  node.HostVolumes = node.HostVolumes or {}
  local listed = node.HostVolumes[volume.Name]
  if (not listed or listed.ID == volume.ID) and (listed and listed.Path) ~= path then
    node.HostVolumes[volume.Name] = path
      and { Name = volume.Name, ID = volume.ID, Path = path, ReadOnly = false }
    self.listed = self.listed + (path and 1 or 0) - (listed and 1 or 0)
    self:announce()
  end
end

---@param volume table
---@return true?, string?
function Volumes:keep(volume)
  if not tables.deep_equal(volume, self.saved[volume.Name]) then
    local ok, problem = self.client.store:save_volume(volume)
    if not ok then
      return nil, "cannot save the volume: " .. problem
    end
  end
  self.saved[volume.Name], self.unrestored[volume.Name] = volume, nil
  self:offer(volume, volume.HostPath)
  return true
end

---@param volume table
---@param operation "create"|"delete"
---@param restoring boolean?
---@return any, string?
function Volumes:ask_plugin(volume, operation, restoring)
  local plugin, problem = plugins.find(self.client.node, volume.PluginID)
  local result
  if plugin then
    result, problem = files.make_directories(self.client.settings.volumes_dir, UNLISTABLE)
  end
  if plugin and result then
    result, problem = plugin[operation](self.client, volume, restoring)
  end
  return result, not result and ("plugin %q: %s"):format(volume.PluginID, problem) or nil
end

---@param volume table
---@param restoring boolean?
---@return table? reply, string? problem
function Volumes:create(volume, restoring)
  local made, problem = self:ask_plugin(volume, "create", restoring)
  if not made then
    return nil, problem
  end
  volume = tables.merge(volume, { HostPath = made.path, CapacityBytes = made.bytes })
  local ok, failure = self:keep(volume)
  if not ok and not self.saved[volume.Name] then
    self:ask_plugin(volume, "delete")
  end
  return ok and tables.merge(volume, { VolumeName = volume.Name, VolumeID = volume.ID }), failure
end

---@param volume table
---@return table? reply, string? problem
function Volumes:register(volume)
  local old = self.saved[volume.Name]
  local ok, problem = fs.stat(volume.HostPath)
  if not ok then
    return nil, ("could not verify host path for %q: %s"):format(volume.Name, problem)
  end
  volume.PluginID = old and old.HostPath == volume.HostPath and old.PluginID or ""
  local kept, failure = self:keep(volume)
  return kept and {}, failure
end

--- Stops offering a saved volume, unless it is in use.
---@param volume table
---@param destroy boolean its plugin is to delete it first
---@return any ok, string? problem
function Volumes:drop(volume, destroy)
  -- The servers count an allocation as gone once its node has been silent.
  local user = require("client.volumes.host").users(self.client, volume.Name)[1]
  if user then
    return nil, ("allocation %s still uses the volume"):format(user.runner.id)
  end
  local ok, problem = true, nil ---@type any, string?
  if destroy then
    ok, problem = self:ask_plugin(volume, "delete")
  end
  if ok then
    ok, problem = self.client.store:remove_volume(volume.ID)
  end
  if ok then
    self.saved[volume.Name], self.unrestored[volume.Name] = nil, nil
    self:offer(volume, nil)
  end
  return ok, problem
end

--- What it has saved wins over what the server says, so a plugin deletes only what it made. Of one that
--- was never saved, a plugin may have made a part.
---@param volume table
---@return table? reply, string? problem
function Volumes:delete(volume)
  local saved, ok, problem = self.saved[volume.Name], true, nil ---@type table?, any, string?
  if saved and saved.ID == volume.ID then
    ok, problem = self:drop(saved, saved.PluginID ~= "")
  elseif volume.PluginID ~= "" then
    ok, problem = self:ask_plugin(volume, "delete")
  end
  return ok and {}, problem
end

--- Makes sure that no other volume has a name. One that the servers forgot while this node was away gives
--- it up, and its data stays where it is.
---@param volume table
---@param owns_name boolean
---@return string? problem
function Volumes:clear_name(volume, owns_name)
  local listed = (self.client.node.HostVolumes or {})[volume.Name]
  local holder = listed and not listed.ID and listed or self.saved[volume.Name]
  if not holder or holder.ID == volume.ID then
    return nil
  elseif not (owns_name and holder.ID) then
    return "volume name already exists on this node"
  end
  local ok, problem = self:drop(holder, false)
  if ok then
    logger:warn(
      "a forgotten host volume gave up its name; its data stays",
      "volume_id",
      holder.ID,
      "path",
      holder.HostPath
    )
  end
  return problem
end

--- Carries out what a server asks.
---@param operation "create"|"register"|"delete"
---@param request table
---@return table? reply, string? problem
function Volumes:run(operation, request)
  local volume = schema.type("ClientVolume"):copy(request)
  local problem = operation ~= "delete" and modes.check_name(volume.Name)
  if not require("util.uuid").is_valid(volume.ID) then
    return nil, "the volume's ID must be a UUID"
  elseif problem then
    return nil, "the volume's name " .. problem
  end
  local _ <close> = self.turns:take(volume.Name)
  problem = operation ~= "delete" and self:clear_name(volume, request.OwnsName)
  if problem then
    return nil, problem
  end
  return self[operation](self, volume)
end

--- Waits until a volume's plugin has confirmed it since the agent started. One that fails is withdrawn.
---@param name string
function Volumes:restore(name)
  if not self.unrestored[name] then
    return
  end
  local _ <close> = self.turns:take(name)
  local volume = self.unrestored[name] and self.saved[name]
  if volume then
    local ok, problem = self[volume.PluginID ~= "" and "create" or "register"](self, volume, true)
    self.unrestored[name] = nil
    if not ok then
      logger:error("cannot restore a host volume", "volume_id", volume.ID, "name", name, "error", problem)
      self:offer(volume, nil)
    end
  end
end

--- Offers what an earlier agent saved at once, so that a slow plugin holds up only the tasks that need it.
---@param saved table[]
function Volumes:adopt(saved)
  for _, volume in ipairs(saved) do
    self.saved[volume.Name] = volume
    if (self.client.node.HostVolumes or {})[volume.Name] then
      logger:error("a static host volume hides a dynamic one", "volume_id", volume.ID, "name", volume.Name)
    else
      self.unrestored[volume.Name] = true
      self:offer(volume, volume.HostPath)
    end
  end
end

function Volumes:restore_all()
  local names, restorers = tables.keys(self.unrestored), {}
  for position = 1, RESTORERS do
    restorers[position] = function()
      while names[1] do
        self:restore(table.remove(names))
        async.pause()
      end
    end
  end
  async.all(restorers)
end

return dynamic
