--- Lets each check that has `expose` through its service's sidecar, on a port of its own if it names none.
local ports = require("policies.admit.connect.ports")
local suffix = require("policies.admit.connect.suffix")

local NONE = {}

---@param sidecar table a ConsulSidecarService
---@param wanted table a ConsulExposePath
local function add_path(sidecar, wanted)
  sidecar.Proxy = sidecar.Proxy or { LocalServiceAddress = "", LocalServicePort = 0 }
  local exposed = sidecar.Proxy.Expose or {}
  sidecar.Proxy.Expose, exposed.Paths = exposed, exposed.Paths or {}
  for _, path in ipairs(exposed.Paths) do
    local same = true
    for field, value in pairs(wanted) do
      same = same and path[field] == value
    end
    if same then
      return
    end
  end
  table.insert(exposed.Paths, wanted)
end

---@param check table
---@param service table
---@param group table
local function expose(check, service, group)
  local inside = ports.fixed(group, service.PortLabel)
  if not inside then
    return
  elseif check.PortLabel == "" then
    local identity = table.concat({ check.Name, check.Type, check.Protocol, check.Path }, "\n")
    check.PortLabel = ("svc_%s_ck_%s"):format(service.Name, suffix(identity))
    ports.add(group, check.PortLabel)
  end
  add_path(
    service.Connect.SidecarService,
    { Path = check.Path, Protocol = check.Protocol, LocalPathPort = inside, ListenerPort = check.PortLabel }
  )
end

---@param group table
return function(group)
  for _, service in ipairs(group.Services) do
    for _, check in ipairs(service.Connect and service.Connect.SidecarService and service.Checks or NONE) do
      if check.Expose and check.Path:find("^/") then
        expose(check, service, group)
      end
    end
  end
end
