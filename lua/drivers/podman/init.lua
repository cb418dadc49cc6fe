--- Runs a task as a Podman container. docs/containers.md describes it.
local container = require("drivers.container")
local duration = require("util.duration")
local schema = require("schema")
local sys = require("core.sys")

schema.record("PodmanPlugin", {
  { "socket_path", "string" },
  { "socket", "[]PodmanSocket" },
  { "client_http_timeout", "duration", default = duration.MINUTE },
  { "auth", "PodmanAuthSources", default = {} },
  { "volumes", "PodmanVolumes", default = {} },
  { "extra_labels", "[]string" },
  { "disable_log_collection", "bool", default = false },
  { "gc", "PodmanGC", default = {} },
  { "recover_stopped", "bool" },
})
schema.record("PodmanSocket", {
  { "name", "string", default = "default" },
  { "socket_path", "string", required = true },
})
schema.record("PodmanAuthSources", { { "config", "string" }, { "helper", "string" } })
schema.record("PodmanVolumes", {
  { "enabled", "bool", default = true },
  { "selinuxlabel", "string", default = "" },
})
schema.record("PodmanGC", {
  { "container", "bool", default = true },
  { "dangling_containers", "ContainerStrays", default = {} },
})

---@param options table
---@return table<string, drivers.container.Endpoint>?, string?
local function endpoints_of(options)
  if options.socket and options.socket_path then
    return nil, "socket_path and socket cannot both be set"
  end
  local usual = ("unix:///run/%spodman/podman.sock"):format(
    sys.uid() == 0 and "" or "user/" .. sys.uid() .. "/"
  )
  local endpoints = {}
  for _, socket in
    ipairs(options.socket or { { name = "default", socket_path = options.socket_path or usual } })
  do
    local address, problem = container.address(socket.socket_path)
    if not address or endpoints[socket.name] then
      return nil, problem and "socket_path: " .. problem or ("two sockets are named %q"):format(socket.name)
    end
    local tls = socket.socket_path:find("^https") and {}
    endpoints[socket.name] = { address = address, tls = tls, timeout = options.client_http_timeout }
  end
  return endpoints
end

---@type drivers.Driver
return {
  name = "podman",
  plugin_name = "nomad-driver-podman",
  api = 1,
  summary = "Runs a Podman container.",
  isolates = true,
  plugin_config = "PodmanPlugin",
  task_config = "PodmanTask",
  new = function(options)
    local endpoints, problem = endpoints_of(options)
    if not endpoints then
      return nil, problem
    elseif options.recover_stopped then
      return nil, "recover_stopped is not supported: a task that has stopped gets a new container"
    elseif options.gc.dangling_containers.period <= 0 or options.client_http_timeout <= 0 then
      return nil, "gc.dangling_containers.period and client_http_timeout must be more than 0"
    end
    options.auth.config = options.auth.config or os.getenv("REGISTRY_AUTH_FILE")
    return container.new("podman", options, endpoints), nil
  end,
}
