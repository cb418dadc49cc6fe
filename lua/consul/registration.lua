--- Turns a job's `service` block into the body of Consul's PUT /v1/agent/service/register.
---
--- What is empty is left out, because a Consul refuses the fields that are newer than itself.
local crypto = require("core.crypto")
local duration = require("util.duration")
local entries = require("client.services.entries")
local json = require("json")
local net = require("net")
local tables = require("util.tables")

local registration = {}

--- A script's result stands for its interval and this long, so that a restart of the agent does not fail it.
local TTL_MARGIN = 31 * duration.SECOND

---@class consul.Check
---@field id string
---@field definition table the ServiceCheck, interpolated
---@field task string whose task it restarts, and runs a script in; empty for all
---@field on_update string
---@field implied boolean? it is a sidecar's, and not in the job

---@class consul.Service
---@field id string
---@field body table what Consul is sent
---@field checks consul.Check[]
---@field namespace string? nil for the agent's
---@field inherited boolean? an earlier agent may have registered it just so
---@field login consul.Login? nil for the agent's token

--- A service, and where it runs.
---@class consul.Place
---@field runner client.AllocRunner
---@field task client.TaskRunner? nil for a group's service
---@field service table the block, as the job has it
---@field expand fun(text: string): string interpolates
---@field locate fun(mode: string, label: string): string?, integer|string an address mode's host and port, or nil and a problem

---@param fields table
---@return table fields without those that are empty
local function sparse(fields)
  for name, value in pairs(fields) do
    if value == "" or value == 0 or value == false or type(value) == "table" and not next(value) then
      fields[name] = nil
    end
  end
  return fields
end
registration.sparse = sparse

---@param map table<string, string>?
---@param expand fun(text: string): string
---@return table<string, string>
local function expand_map(map, expand)
  local expanded = {}
  for key, value in pairs(map or {}) do
    expanded[expand(key)] = expand(value)
  end
  return expanded
end

---@param given table a ServiceCheck
---@param expand fun(text: string): string
---@return table
local function expand_check(given, expand)
  local check = tables.merge(given, { Header = {}, Args = tables.map(given.Args, expand) })
  for field in ("Name Command Path Protocol PortLabel Method Body GRPCService TLSServerName"):gmatch("%S+") do
    check[field] = expand(given[field])
  end
  for name, values in pairs(given.Header or {}) do
    check.Header[expand(name)] = tables.map(values, expand)
  end
  return check
end

--- Consul's form of a check, with an ID that changes whenever the check does.
---@param service_id string
---@param check table a ServiceCheck; fields may be absent
---@param address string? "host:port", unless it is a script
---@return table
function registration.check(service_id, check, address)
  local body = {
    Name = check.Name,
    Notes = check.Notes,
    Status = check.InitialStatus,
    Interval = duration.format(check.Interval),
    Timeout = duration.format(check.Timeout),
    SuccessBeforePassing = check.SuccessBeforePassing,
    FailuresBeforeCritical = check.FailuresBeforeCritical,
    FailuresBeforeWarning = check.FailuresBeforeWarning,
  }
  local kind = check.Type:lower()
  if kind == "script" then
    body.TTL, body.Interval = duration.format(check.Interval + TTL_MARGIN), nil
  elseif kind == "tcp" then
    body.TCP = address
  elseif kind == "grpc" then
    body.GRPC, body.GRPCUseTLS = ("%s/%s"):format(address, check.GRPCService), check.GRPCUseTLS
  else
    local path = check.Path:gsub("^/?", "/"):gsub(" ", "%%20")
    body.HTTP = ("%s://%s%s"):format(check.Protocol ~= "" and check.Protocol or "http", address, path)
    body.Method, body.Header, body.Body = check.Method, check.Header, check.Body
  end
  if body.HTTP or body.GRPC then
    body.TLSSkipVerify, body.TLSServerName = check.TLSSkipVerify, check.TLSServerName
  end
  local identity = json.encode({ service_id, sparse(body), check.Command or "", check.Args or {} })
  body.CheckID = "_nomad-check-" .. crypto.hex(crypto.digest("sha256", identity)):sub(1, 40)
  return body
end

---@param place consul.Place
---@param check table interpolated
---@return string? address, string? problem
local function address_of_check(place, check)
  local service = place.service
  local label = check.PortLabel ~= "" and check.PortLabel or place.expand(service.PortLabel)
  local host, port = place.locate(check.AddressMode ~= "" and check.AddressMode or "host", label)
  if not host then
    return nil, ("check %q: %s"):format(check.Name, port)
  end
  host = check.AddressMode == "" and service.Address ~= "" and place.expand(service.Address) or host
  return net.join(host, port --[[@as integer]])
end

---@param place consul.Place
---@param found consul.Service gains them
---@return string? problem
local function add_checks(place, found)
  local service = place.service
  for _, given in ipairs(service.Checks or {}) do
    local check, address, problem = expand_check(given, place.expand), nil, nil
    if check.Type:lower() ~= "script" then
      address, problem = address_of_check(place, check)
    end
    if problem then
      return problem
    end
    local body = registration.check(found.id, check, address)
    if not tables.find(found.checks, "id", body.CheckID) then
      table.insert(found.body.Checks, body)
      table.insert(found.checks, {
        id = body.CheckID,
        definition = check,
        task = place.task and place.task.name or check.TaskName ~= "" and check.TaskName or service.TaskName,
        on_update = check.OnUpdate ~= "" and check.OnUpdate or service.OnUpdate,
      })
    end
  end
end

---@param place consul.Place
---@param port integer
---@return table
local function tagged_addresses(place, port)
  local tagged = {}
  for name, text in pairs(expand_map(place.service.TaggedAddresses, place.expand)) do
    local host, own = net.split(text, port)
    tagged[name] = { Address = host or text, Port = host and own or port }
  end
  return tagged
end

---@param runner client.AllocRunner
---@param task client.TaskRunner? nil for a group's service
---@param service table
---@param expand fun(text: string): string from `entries.expander`
---@return consul.Service?, string?
function registration.of(runner, task, service, expand)
  local function locate(mode, label)
    return entries.locate(runner, task, mode, label)
  end
  local place = { runner = runner, task = task, service = service, expand = expand, locate = locate }
  local name, label = expand(service.Name), expand(service.PortLabel)
  local host, port = locate(service.AddressMode, label)
  if not host then
    return nil, ("service %q: %s"):format(name, port)
  end
  local id = entries.id(runner, task, name, label)
  -- The ID becomes a path when the service is removed. Consul redirects or refuses such a path, so it would stay for ever.
  if (id .. "/"):find("/%.?%.?/") or id:find("%c") or not utf8.len(id) then
    return nil, ("service %q: Consul could not remove one with the ID %q"):format(name, id)
  end
  -- A port that is only a number is none of the node's, so Consul is left to give its own agent's address.
  local unplaced = label:find("^%d+$")
    and (service.AddressMode == "auto" or service.AddressMode == "host")
    and not task
  local canary = (runner.alloc.DeploymentStatus or {}).Canary
  local meta =
    expand_map(canary and next(service.CanaryMeta or {}) and service.CanaryMeta or service.Meta, expand)
  local body = sparse({
    ID = id,
    Name = name,
    Kind = service.Kind,
    Address = service.Address ~= "" and expand(service.Address) or not unplaced and host,
    Port = port,
    Tags = tables.map(
      canary and (service.CanaryTags or {})[1] and service.CanaryTags or service.Tags,
      expand
    ),
    Meta = tables.merge(meta, { ["external-source"] = "nomad" }),
    EnableTagOverride = service.EnableTagOverride,
    TaggedAddresses = tagged_addresses(place, port --[[@as integer]]),
    Weights = service.Weights and { Passing = service.Weights.Passing, Warning = service.Weights.Warning },
  })
  body.Checks = json.array()
  local found = { id = body.ID, body = body, checks = {} }
  local problem = add_checks(place, found)
    or service.Connect and require("consul.connect.service")(place, found)
  if problem then
    return nil, ("service %q: %s"):format(name, problem)
  end
  return found
end

return registration
