--- The machine of any agent, for `operator debug`.
local api = require("api")
local files = require("util.files")
local schema = require("schema")
local sys = require("core.sys")

local MIB = 1 << 20

--- Any other variable may hold a secret.
local SHOWN =
  { "^PATH$", "^HOME$", "^USER$", "^LANG", "^LC_", "^TZ$", "^TMPDIR$", "^SHELL$", "^PWD$", "^INVOCATION_ID$" }

schema.record("HostDisk", { { "DiskMB", "int" }, { "UsedMB", "int" } })
schema.record("HostData", {
  { "OS", "string" },
  { "Network", "[]map[string]" },
  { "ResolvConf", "string" },
  { "Hosts", "string" },
  { "Environment", "map[string]", doc = "Most values are hidden." },
  { "Disk", "map[HostDisk]" },
})

---@return table<string, string>
local function environment()
  local all = {}
  for name, value in pairs(sys.environ()) do
    all[name] = "<redacted>"
    for _, pattern in ipairs(SHOWN) do
      all[name] = name:find(pattern) and value or all[name]
    end
  end
  return all
end

---@return table HostData
local function describe()
  local system, disk = sys.uname(), require("client.disk")
  local data = {
    OS = table.concat({ system.machine, system.host, system.release, system.system }, " "),
    Network = require("util.tables").map(sys.interfaces(), function(interface)
      return { name = interface.name, address = interface.address }
    end),
    ResolvConf = files.read("/etc/resolv.conf"),
    Hosts = files.read("/etc/hosts"),
    Environment = environment(),
    Disk = {},
  }
  for _, mount in ipairs(disk.mounts()) do
    local usage = (mount.path == "/" or mount.device:find("^/dev/")) and disk.usage(mount.path)
    data.Disk[mount.path] = usage and { DiskMB = usage.Size // MIB, UsedMB = usage.Used // MIB } or nil
  end
  return data
end

api.method("Agent.Host", {
  doc = "Describes an agent's machine. Without access control it needs `enable_debug`.",
  route = "GET /v1/agent/host",
  reply = { { "AgentID", "string" }, { "HostData", "?HostData" } },
  any_agent = true,
  allow = { agent = "read" },
  node = function(_, ctx)
    local config = assert(ctx.agent.config)
    if not (config.ACL.Enabled or config.EnableDebug) then
      return nil, "Permission denied: it needs enable_debug, or access control", 403
    end
    return {
      AgentID = ctx.client and ctx.client.node_id or assert(ctx.server):member().Name,
      HostData = describe(),
    }
  end,
})
