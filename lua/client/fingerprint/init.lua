--- Describes this machine as a Node. It runs no program but plugins, and reads only local files and, on a cloud,
--- the metadata service. It asks Consul if the configuration names one.
local cloud = require("client.fingerprint.cloud")
local disk = require("client.disk")
local drivers = require("drivers")
local files = require("util.files")
local fs = require("core.fs")
local ranges = require("util.ranges")
local sys = require("core.sys")
local tables = require("util.tables")

local fingerprint = {}

--- Servers choose by this what they ask of a node.
local NOMAD_VERSION = "1.11.3"
local MIB = 1 << 20

---@alias client.Fingerprinter fun(node: table, settings: client.Settings): string?

---@type client.Fingerprinter
local function arch(node)
  local machine = sys.uname().machine
  local names = { x86_64 = "amd64", aarch64 = "arm64", i686 = "386", armv7l = "arm", armv6l = "arm" }
  node.Attributes["cpu.arch"] = names[machine] or machine
end

---@type client.Fingerprinter
local function cgroup(node)
  node.Attributes["os.cgroups.version"] = fs.stat("/sys/fs/cgroup/cgroup.controllers") and "2"
    or fs.stat("/sys/fs/cgroup/memory") and "1"
    or nil
end

---@type client.Fingerprinter
local function host(node)
  local uname, attributes = sys.uname(), node.Attributes
  local release = "\n" .. (files.read("/etc/os-release") or "")
  local name = release:match('\nID="?([^"\n]*)')
  attributes["os.name"] = name
  attributes["os.version"] = name == "debian" and (files.read("/etc/debian_version") or ""):match("%S+")
    or release:match('\nVERSION_ID="?([^"\n]*)')
  attributes["kernel.name"] = uname.system:lower()
  attributes["kernel.arch"] = uname.machine
  attributes["kernel.version"] = uname.release
  attributes["unique.hostname"] = uname.host
end

---@type client.Fingerprinter
local function memory(node, settings)
  local total = settings.client.MemoryMB * MIB
  if total == 0 then
    total = tonumber((files.read("/proc/meminfo") or ""):match("MemTotal:%s*(%d+)") or 0) * 1024
  end
  if total == 0 then
    return "cannot read the size of memory: set client.memory_total_mb"
  end
  node.Attributes["memory.totalbytes"] = tostring(total)
  node.NodeResources.Memory = { MemoryMB = total // MIB }
end

---@type client.Fingerprinter
local function agent(node)
  node.Attributes["nomad.version"] = NOMAD_VERSION
  node.Attributes["drover.version"] = sys.version
  node.Attributes["unique.advertise.address"] = node.HTTPAddr
end

---@type client.Fingerprinter
local function signal(node)
  node.Attributes["os.signals"] = table.concat(tables.keys(drivers.signals), ",")
end

---@type client.Fingerprinter
local function storage(node, settings)
  local usage, problem = disk.usage(settings.alloc_dir)
  if not usage then
    return problem
  end
  local longest, directory = 0, settings.alloc_dir .. "/"
  for _, mount in ipairs(disk.mounts()) do
    local prefix = mount.path:gsub("/$", "") .. "/"
    if #prefix >= longest and directory:sub(1, #prefix) == prefix then
      longest, node.Attributes["unique.storage.volume"] = #prefix, mount.device
    end
  end
  local total = settings.client.DiskTotalMB > 0 and settings.client.DiskTotalMB * MIB or usage.Size
  node.Attributes["unique.storage.bytestotal"] = tostring(total)
  node.NodeResources.Disk = { DiskMB = total // MIB }
end

--- By the names that `fingerprint.allowlist` and `fingerprint.denylist` use.
---@type table<string, client.Fingerprinter>
local FINGERPRINTERS = {
  arch = arch,
  cgroup = cgroup,
  cpu = require("client.fingerprint.cpu"),
  env_aws = cloud("aws"),
  env_azure = cloud("azure"),
  env_gce = cloud("gce"),
  host = host,
  memory = memory,
  network = require("client.fingerprint.network"),
  nomad = agent,
  plugins_cni = require("client.fingerprint.cni"),
  plugins_host_volume = require("client.volumes.plugins").fingerprint,
  secrets_plugins = require("client.secrets.plugins").fingerprint,
  signal = signal,
  storage = storage,
}

--- The machine's own UUID, for `no_host_uuid = false`.
---@return string?
function fingerprint.host_id()
  for _, path in ipairs({ "/sys/class/dmi/id/product_uuid", "/etc/machine-id" }) do
    local hex = (files.read(path) or ""):gsub("[%s-]", ""):lower()
    if #hex == 32 and not hex:find("%X") then
      return (hex:gsub("^(........)(....)(....)(....)", "%1-%2-%3-%4-"))
    end
  end
end

---@param settings client.Settings
---@param identity { ID: string, SecretID: string }
---@return table? node
---@return string?
function fingerprint.node(settings, identity)
  local config, client = settings.agent, settings.client
  local reserved = client.Reserved
  local _, bad_ports = ranges.parse(reserved.ReservedPorts)
  if bad_ports then
    return nil, "client.reserved.reserved_ports: " .. bad_ports
  end
  local node = {
    ID = identity.ID,
    SecretID = identity.SecretID,
    Name = config.NodeName ~= "" and config.NodeName or sys.uname().host,
    Datacenter = config.Datacenter,
    NodeClass = client.NodeClass,
    NodePool = client.NodePool ~= "" and client.NodePool or "default",
    NodeMaxAllocs = client.NodeMaxAllocs,
    GCVolumesOnNodeGC = client.GCVolumesOnNodeGC,
    HTTPAddr = config.AdvertiseAddrs.HTTP,
    TLSEnabled = config.TLSConfig.EnableHTTP,
    Attributes = {},
    Meta = tables.merge(client.Meta),
    NodeResources = { MinDynamicPort = client.MinDynamicPort, MaxDynamicPort = client.MaxDynamicPort },
    ReservedResources = {
      Cpu = { CpuShares = reserved.CPU },
      Memory = { MemoryMB = reserved.MemoryMB },
      Disk = { DiskMB = reserved.DiskMB },
      Networks = { ReservedHostPorts = reserved.ReservedPorts },
    },
  }
  node.Attributes["nomad.service_discovery"] = tostring(settings.client.NomadServiceDiscovery ~= false)
  for _, volume in ipairs(client.HostVolumes or {}) do
    local path, problem = require("core.fs").realpath(volume.Path)
    if not path then
      return nil, ("client.host_volume %q: %s"):format(volume.Name, problem)
    end
    node.HostVolumes = node.HostVolumes or {}
    path = volume.Path:find("^/") and volume.Path or path
    node.HostVolumes[volume.Name] = { Name = volume.Name, Path = path, ReadOnly = volume.ReadOnly }
  end
  for name, describe in tables.sorted(FINGERPRINTERS) do
    local problem = settings.allows("fingerprint", name) and describe(node, settings)
    if problem then
      return nil, problem
    end
  end
  if config.Consuls[1].Declared and settings.allows("fingerprint", "consul") then
    require("consul.fingerprint").first(node, config) -- it needs the node's address
  end
  return node
end

return fingerprint
