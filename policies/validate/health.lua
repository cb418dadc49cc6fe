--- Rules for a service's health checks.
local check = require("policies.validate.check")
local time = require("drover.time")

local MAX_NOTES = 255
local THRESHOLDS = {
  { "SuccessBeforePassing", "success_before_passing" },
  { "FailuresBeforeCritical", "failures_before_critical" },
  { "FailuresBeforeWarning", "failures_before_warning" },
}

local check_consul_type = check.one_of("type", "http", "tcp", "grpc", "script")
local check_nomad_type = check.one_of("type", "http", "tcp")
local check_method =
  check.one_of("method", "", "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE")
local check_status = check.one_of("initial_status", "", "passing", "warning", "critical")
local check_group_address = check.one_of("address_mode", "", "host", "alloc", "alloc_ipv6", "driver")
local check_task_address = check.one_of("address_mode", "", "host", "driver")
local check_on_update = check.one_of("on_update", "", "require_healthy", "ignore_warnings", "ignore")

---@param probe table
---@param at drover.Location
local function http_path(probe, at)
  local path = probe.Path:match("^[^?]*")
  if not check.given(at, "path", probe.Path) then
    return
  elseif path:find("^%a[%w+.-]*:") then
    at:reject("path must not be a whole URL: %q", probe.Path)
  elseif path:gsub("%%%x%x", ""):find("[%%%c]") then
    at:reject("path %q is not valid in a URL", probe.Path)
  end
end

---@param probe table
---@param at drover.Location
local function restart(probe, at)
  local config = probe.CheckRestart
  check.at_least(at, "limit", config.Limit, 0)
  check.lasts(at, "grace", config.Grace, 0)
  if probe.OnUpdate == "ignore" then
    at:reject('this block cannot be used with on_update = "ignore"')
  elseif probe.OnUpdate == "ignore_warnings" and not config.IgnoreWarnings then
    at:reject('on_update = "ignore_warnings" needs ignore_warnings = true here too')
  end
end

---@param probe table
---@param at drover.Location
local function for_nomad(probe, at)
  check_nomad_type(at, probe.Type:lower())
  if probe.Type == "http" then
    check_method(at, probe.Method:upper())
  end
  local consul_only = {
    { probe.Expose, "expose" },
    { probe.OnUpdate == "ignore_warnings", 'on_update = "ignore_warnings"' },
    { probe.CheckRestart and probe.CheckRestart.IgnoreWarnings, "ignore_warnings" },
    { probe.AddressMode == "driver", 'address_mode = "driver"' },
    { probe.TLSServerName ~= "", "tls_server_name" },
  }
  for _, threshold in ipairs(THRESHOLDS) do
    table.insert(consul_only, { probe[threshold[1]] ~= 0, threshold[2] })
  end
  for _, setting in ipairs(consul_only) do
    if setting[1] then
      at:reject('%s needs provider "consul"', setting[2])
    end
  end
end

---@param probe table
---@param at drover.Location
---@param service table
local function for_consul(probe, at, service)
  local kind = probe.Type:lower()
  check_consul_type(at, kind)
  if kind == "script" then
    check.given(at, "command", probe.Command)
    check.given(at, "task to run the script in", probe.TaskName)
    for _, threshold in ipairs(THRESHOLDS) do
      if probe[threshold[1]] > 0 then
        at:reject("a script check cannot have %s", threshold[2])
      end
    end
  elseif kind == "tcp" and service.Connect and service.Connect.SidecarService then
    at:reject("a tcp check cannot reach a service behind a sidecar proxy")
  end
  if probe.Expose and kind ~= "http" and kind ~= "grpc" then
    at:reject("only an http or grpc check can have expose")
  elseif probe.Expose and not (service.Connect and service.Connect.SidecarService) then
    at:reject("expose needs a group's service with a sidecar_service")
  end
end

---@param probe table
---@param at drover.Location
---@param service table
---@param owner validate.Owner
local function target(probe, at, service, owner)
  local kind, port = probe.Type:lower(), probe.PortLabel ~= "" and probe.PortLabel or service.PortLabel
  local needs_port = kind == "http" or kind == "tcp" or kind == "grpc"
  if needs_port and port == "" then
    at:reject("missing port: neither the check nor its service has one")
  end
  if owner.task then
    check_task_address(at, probe.AddressMode)
    local numeric = port:find("^%d+$") ~= nil
    if needs_port and numeric and probe.AddressMode ~= "driver" then
      at:reject('a port number needs address_mode "driver"')
    elseif needs_port and not numeric and probe.PortLabel ~= "" and not owner.ports[port] then
      at:reject("no network block has a port %q", port)
    end
    return
  end
  check_group_address(at, probe.AddressMode)
  local found = probe.TaskName == ""
  for _, task in ipairs(owner.group.Tasks or check.NONE) do
    found = found or task.Name == probe.TaskName
  end
  if not found then
    at:reject("the group has no task %q", probe.TaskName)
  end
end

---@param probe table
---@param at drover.Location
---@param service table
---@param owner validate.Owner
local function probe_rules(probe, at, service, owner)
  if service.Provider == "nomad" then
    for_nomad(probe, at)
  else
    for_consul(probe, at, service)
  end
  if probe.Type:lower() == "http" then
    http_path(probe, at)
  end
  check.lasts(at, "interval", probe.Interval, time.SECOND)
  check.lasts(at, "timeout", probe.Timeout, time.SECOND)
  check_status(at, probe.InitialStatus)
  check_on_update(at, probe.OnUpdate)
  if #probe.Notes > MAX_NOTES then
    at:reject("notes has %d characters; the limit is %d", #probe.Notes, MAX_NOTES)
  end
  if probe.CheckRestart then
    restart(probe, at:inside("check_restart"))
  end
  target(probe, at, service, owner)
end

---@param service table
---@param at drover.Location
---@param owner validate.Owner
return function(service, at, owner)
  check.each(at, "check", service.Checks, probe_rules, service, owner)
  local seen = {}
  for position, probe in ipairs(owner.task and service.Checks or check.NONE) do
    if seen[probe.Name] then
      at:inside("check", position):reject("duplicate check name %q; give each check a name", probe.Name)
    end
    seen[probe.Name] = true
  end
end
