--- Spells out what a group's `connect` blocks stand for: the tasks of proxies and gateways, and their ports.
--- docs/connect.md describes it. What cannot be completed is left for validation to refuse.
local envoy = require("policies.admit.connect.envoy")
local expose = require("policies.admit.connect.expose")
local gateway = require("policies.admit.connect.gateway")
local ports = require("policies.admit.connect.ports")

local NONE = {}

--- A proxy's task and port are named after the service, so its name is settled now.
---@param name string
---@param group table
---@param job table
---@return string
local function settled(name, group, job)
  local known = {
    NOMAD_JOB_ID = job.ID,
    NOMAD_JOB_NAME = job.Name,
    NOMAD_GROUP_NAME = group.Name,
    NOMAD_REGION = job.Region,
    NOMAD_ALLOC_INDEX = "0",
  }
  for _, meta in ipairs({ job.Meta or NONE, group.Meta or NONE }) do
    for key, value in pairs(meta) do
      known["NOMAD_META_" .. key], known["NOMAD_META_" .. key:upper()] = value, value
    end
  end
  return (name:gsub("%${([%w_.-]+)}", known))
end

---@param service table
---@param group table
local function mark_native_task(service, group)
  local tasks = group.Tasks or NONE
  if service.TaskName == "" and #tasks == 1 then
    service.TaskName = tasks[1].Name
  end
  for _, task in ipairs(tasks) do
    if task.Name == service.TaskName then
      task.Kind = "connect-native:" .. service.Name
    end
  end
end

---@param service table
---@param group table
local function add_sidecar(service, group)
  envoy(service, group, "proxy")
  if service.Connect.SidecarService.Port == "" then
    ports.add(group, "connect-proxy-" .. service.Name)
  end
end

---@param group table
---@param job table
---@return boolean in_mesh
return function(group, job)
  local in_mesh = false
  for _, service in ipairs(group.Services or NONE) do
    local connect = service.Connect or NONE
    if connect.SidecarService or connect.Gateway then
      service.Name = settled(service.Name, group, job)
    end
    if connect.SidecarService then
      add_sidecar(service, group)
    elseif connect.Native then
      mark_native_task(service, group)
    elseif connect.Gateway then
      envoy(service, group, gateway(service, group))
    end
    in_mesh = in_mesh or service.Connect ~= nil
  end
  if in_mesh then
    expose(group)
  end
  return in_mesh
end
