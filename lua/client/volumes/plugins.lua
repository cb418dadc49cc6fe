--- The plugins that make dynamic host volumes: the built-in `mkdir`, and programs in `host_volume_plugin_dir`.
local async = require("async")
local duration = require("util.duration")
local fs = require("core.fs")
local tables = require("util.tables")

local plugins = {}

local FINGERPRINT_PATIENCE, PATIENCE = 5 * duration.SECOND, duration.MINUTE
local ATTRIBUTE, MKDIR_VERSION = "plugins.host_volume.%s.version", "0.0.1"

--- Both can be repeated. `restoring` is set when the agent starts, and the volume should be there already.
---@class client.VolumePlugin
---@field create fun(client: client.Client, volume: table, restoring: boolean?): { path: string, bytes: integer }?, string?
---@field delete fun(client: client.Client, volume: table): any, string?

---@param client client.Client
---@param volume table a ClientVolume
---@param operation string
---@param own table<string, string>
---@return table? reply, string? problem
local function run(client, volume, operation, own)
  local settings = client.settings
  local env = tables.merge(client.host_env, own, {
    DHV_OPERATION = operation,
    DHV_VOLUMES_DIR = settings.volumes_dir,
    DHV_PLUGIN_DIR = settings.volume_plugin_dir,
    DHV_NAMESPACE = volume.Namespace,
    DHV_VOLUME_NAME = volume.Name,
    DHV_VOLUME_ID = volume.ID,
    DHV_NODE_ID = client.node_id,
    DHV_NODE_POOL = client.node.NodePool,
    DHV_PARAMETERS = require("json").encode(volume.Parameters or {}),
  })
  return require("client.plugin_program")(
    { settings.volume_plugin_dir .. "/" .. volume.PluginID, operation },
    { env = env, patience = PATIENCE, mute = operation == "delete" }
  )
end

---@type client.VolumePlugin
local EXTERNAL = {
  create = function(client, volume)
    local reply, problem = run(client, volume, "create", {
      DHV_CAPACITY_MIN_BYTES = tostring(volume.RequestedCapacityMinBytes),
      DHV_CAPACITY_MAX_BYTES = tostring(volume.RequestedCapacityMaxBytes),
    })
    if not reply then
      return nil, problem
    end
    local bytes = math.type(reply.bytes or 0) and math.tointeger(reply.bytes or 0)
    if type(reply.path) ~= "string" or not reply.path:find("^/[^\0]*$") then
      return nil, 'it did not print an absolute "path"'
    elseif not bytes or bytes < 0 then
      return nil, 'the "bytes" that it printed are not a whole number'
    end
    return { path = reply.path, bytes = bytes }
  end,
  delete = function(client, volume)
    return run(client, volume, "delete", { DHV_CREATED_PATH = volume.HostPath })
  end,
}

--- Only a plugin that has answered a fingerprint is ever run.
---@param node table
---@param id string
---@return client.VolumePlugin?, string?
function plugins.find(node, id)
  if not node.Attributes[ATTRIBUTE:format(id)] then
    return nil, "this node has no such plugin"
  end
  return id == "mkdir" and require("client.volumes.mkdir") or EXTERNAL
end

---@param path string
---@return string? version, string? problem
local function version_of(path)
  local env = { DHV_OPERATION = "fingerprint", PATH = os.getenv("PATH") }
  local reply, problem = require("client.plugin_program")(
    { path, "fingerprint" },
    { env = env, patience = FINGERPRINT_PATIENCE }
  )
  local version = reply and type(reply.version) == "string" and reply.version:match("^v?%d[%w.+~-]*$")
  return version or nil, problem or "it did not print a version"
end

--- Gives a node an attribute for each plugin that it has, and no other.
---@type client.Fingerprinter
function plugins.fingerprint(node, settings)
  local folder, found = settings.volume_plugin_dir, {}
  async.all(tables.map(fs.list(folder) or {}, function(name)
    return function()
      local info = fs.stat(folder .. "/" .. name)
      -- A plugin's own configuration may lie beside it.
      if info and info.kind == "file" and info.mode & tonumber("111", 8) ~= 0 then
        local version, problem = version_of(folder .. "/" .. name)
        found[name] = version
        if not version or name == "mkdir" then
          problem = version and "the built-in plugin has that name" or problem
          require("log")
            .named("client.volumes")
            :warn("ignoring a host volume plugin", "plugin", name, "error", problem)
        end
      end
    end
  end))
  found.mkdir = MKDIR_VERSION
  for attribute in pairs(node.Attributes) do
    if attribute:find("^plugins%.host_volume%.") then
      node.Attributes[attribute] = nil
    end
  end
  for name, version in pairs(found) do
    node.Attributes[ATTRIBUTE:format(name)] = version
  end
end

return plugins
