--- The CNI plugins that are installed, and the network modes that they make possible.
local async = require("async")
local duration = require("util.duration")
local fs = require("core.fs")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("client.network")

local PATIENCE = 5 * duration.SECOND

--- A plugin that is run with no command describes itself. Debian's name no release, and then the
--- newest version of the protocol stands for it.
---@param program string
---@return string?
local function version_of(program)
  local _, result = async.timeout(PATIENCE, function()
    return require("client.network.cni").run({ program })
  end)
  local text = result and result.stderr .. result.stdout or ""
  return text:match("^[^\n]- (v?%d+%.%d+%.%d+[%w.+-]*)") or text:match("supported:[^\n]* (%d+%.%d+%.%d+)")
end

---@type client.Fingerprinter
return function(node, settings)
  local client, resources = settings.client, node.NodeResources
  local installed = false
  for directory in client.CNIPath:gmatch("[^:]+") do
    installed = installed or fs.stat(directory) ~= nil
  end
  if not installed then
    return
  elseif sys.uid() ~= 0 then
    return logger:warn("bridge and CNI networks are not offered, because the agent is not root")
  end

  local cni = require("client.network.cni")
  local programs = cni.programs(client.CNIPath)
  async.all(tables.map(tables.keys(programs), function(name)
    return function()
      node.Attributes["plugins.cni.version." .. name] = version_of(programs[name])
    end
  end))
  local function offer(mode)
    resources.Networks = tables.extend(resources.Networks or {}, { { Mode = mode } })
    resources.NodeNetworks = tables.extend(resources.NodeNetworks or {}, { { Mode = mode } })
  end
  if programs.bridge and settings.allows("fingerprint", "bridge") then
    offer("bridge")
    node.Attributes["nomad.bridge.hairpin_mode"] = tostring(client.BridgeNetworkHairpinMode)
  end
  local networks, unusable = cni.networks(client.CNIConfigDir)
  for name in tables.sorted(settings.allows("fingerprint", "cni") and networks or {}) do
    offer("cni/" .. name)
  end
  for _, path in ipairs(unusable) do
    logger:warn("ignoring a file that describes no CNI network", "path", path)
  end
end
