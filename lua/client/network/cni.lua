--- Runs the plugins of a CNI network, as the CNI specification has it.
local async = require("async")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local process = require("process")
local tables = require("util.tables")

local cni = {}

local PATIENCE = duration.MINUTE
--- Of the specification, newest first.
local VERSIONS = { "1.1.0", "1.0.0", "0.4.0", "0.3.1", "0.3.0", "0.2.0", "0.1.0" }
local TRY_AGAIN_LATER = 11
local SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

---@param text string
---@return table?
local function object_of(text)
  local value = json.decode(text)
  return type(value) == "table" and value ~= json.null and value or nil
end

---@param value any
---@return table
local function list(value)
  return type(value) == "table" and value or {}
end

--- Runs a program that the network needs, with the system's tools in its PATH.
---@param args string[]
---@param env table<string, string>?
---@param input string?
---@return process.Result?, string?
function cni.run(args, env, input)
  local path = { PATH = (os.getenv("PATH") or "/bin") .. ":" .. SYSTEM_PATH }
  local in_time, result, problem = async.timeout(PATIENCE, function()
    return process.run(args, { env = tables.merge(path, env), stdin = input })
  end)
  return result, not in_time and "it did not end in " .. duration.format(PATIENCE) or problem
end

--- The programs in a list of directories, by name. The first of a name wins.
---@param path string
---@return table<string, string>
function cni.programs(path)
  local found = {}
  for directory in path:gmatch("[^:]+") do
    for _, name in ipairs(fs.list(directory) or {}) do
      local info = fs.stat(directory .. "/" .. name)
      if info and info.kind == "file" and info.mode & tonumber("111", 8) ~= 0 then
        found[name] = found[name] or directory .. "/" .. name
      end
    end
  end
  return found
end

---@param name string
---@return string? program
function cni.system_program(name)
  for directory in SYSTEM_PATH:gmatch("[^:]+") do
    if fs.stat(directory .. "/" .. name) then
      return directory .. "/" .. name
    end
  end
end

---@param path string
---@return table? network in the form of a list
local function read_network(path)
  local network = object_of(files.read(path) or "")
  if network and not path:find("%.conflist$") then
    network = { cniVersion = network.cniVersion, name = network.name, plugins = { network } }
  end
  if not network or type(network.name) ~= "string" or type(network.plugins) ~= "table" then
    return nil
  end
  for _, plugin in ipairs(network.plugins) do
    if type(plugin) ~= "table" or type(plugin.type) ~= "string" then
      return nil
    end
  end
  return network.plugins[1] and network or nil
end

--- The networks that a directory describes, by name.
---@param directory string
---@return table<string, table> networks
---@return string[] unusable files
function cni.networks(directory)
  local networks, unusable = {}, {}
  for name in tables.sorted(tables.set(fs.list(directory) or {})) do
    if name:find("%.conflist$") or name:find("%.conf$") or name:find("%.json$") then
      local network = read_network(directory .. "/" .. name)
      if network then
        networks[network.name] = networks[network.name] or network
      else
        unusable[#unusable + 1] = directory .. "/" .. name
      end
    end
  end
  return networks, unusable
end

--- The newest version that a network offers and that is known here.
---@param network table
---@return string?
local function version_of(network)
  local offered = tables.set(tables.extend({ network.cniVersion }, list(network.cniVersions)))
  for _, version in ipairs(VERSIONS) do
    if offered[version] then
      return version
    end
  end
  return network.cniVersion
end

--- What each of a network's plugins is given, as JSON.
---@param network table
---@param offered table<string, any> values for the capabilities that a plugin may declare
---@return string[]
function cni.configure(network, offered)
  return tables.map(network.plugins, function(plugin)
    local config = tables.merge(plugin, { name = network.name, cniVersion = version_of(network) })
    for name, value in pairs(type(plugin.capabilities) == "table" and offered or {}) do
      if plugin.capabilities[name] == true then
        config.runtimeConfig = tables.merge(config.runtimeConfig, { [name] = value })
      end
    end
    return json.encode(config)
  end)
end

--- Calls one plugin.
---@param command "ADD"|"DEL"
---@param text string its configuration
---@param attachment table a ClientNetwork
---@return string? result as JSON
---@return string?
---@return boolean? busy the plugin asks to be called again later
function cni.call(command, text, attachment)
  local config = assert(object_of(text))
  config.prevResult = object_of(attachment.Result)
  local program = cni.programs(attachment.Path)[config.type]
  if not program then
    return nil, ("the CNI plugin %q is not in %s"):format(config.type, attachment.Path)
  end
  local result, problem = cni.run({ program }, {
    CNI_COMMAND = command,
    CNI_CONTAINERID = attachment.ID,
    CNI_NETNS = attachment.Namespace,
    CNI_IFNAME = "eth0",
    CNI_ARGS = attachment.Args,
    CNI_PATH = attachment.Path,
  }, json.encode(config))
  local reply = result and object_of(result.stdout)
  if result and result.code == 0 and (reply or command == "DEL") then
    return result.stdout
  elseif result then
    problem = reply and reply.msg and ("%s %s"):format(reply.msg, reply.details or "")
      or ("exit status %d and no result %s"):format(result.code, result.stderr:sub(1, 1000))
  end
  problem = ("the CNI plugin %q failed: %s"):format(config.type, (tostring(problem):gsub("%f[%s]%s+$", "")))
  return nil, problem, reply and reply.code == TRY_AGAIN_LATER
end

--- Before version 0.3, a result has one address of each family and no list of them.
---@param result table
---@return table[]
local function addresses_in(result)
  local found = tables.extend({}, list(result.ips))
  for _, family in ipairs({ "ip4", "ip6" }) do
    local address = list(result[family]).ip
    found[#found + 1] = address and { address = address }
  end
  return found
end

--- The allocation's addresses in a result. Those of an interface inside the namespace come first.
---@param text string
---@return table status an AllocNetworkStatus
function cni.status(text)
  local result, status = object_of(text) or {}, { InterfaceName = "", Address = "", AddressIPv6 = "" }
  for _, must_be_inside in ipairs({ true, false }) do
    for _, entry in ipairs(addresses_in(result)) do
      local interface = list(list(result.interfaces)[(math.tointeger(entry.interface) or -1) + 1])
      local address = tostring(entry.address):match("^[^/]*")
      local field = address:find(":") and "AddressIPv6" or "Address"
      local inside = type(interface.sandbox) == "string" and interface.sandbox ~= ""
      if status[field] == "" and interface.name ~= "lo" and (inside or not must_be_inside) then
        status[field], status.InterfaceName = address, interface.name or "eth0"
      end
    end
  end
  local dns = list(result.dns)
  if list(dns.nameservers)[1] then
    status.DNS = { Servers = dns.nameservers, Searches = list(dns.search), Options = list(dns.options) }
  end
  return status
end

return cni
