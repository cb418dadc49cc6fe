--- Rules for the networks of a group, and for the older ones inside its tasks' resources.
local check = require("policies.validate.check")

local MAX_PORT = 65535

---@class validate.Ports
---@field labels table<string, true>
---@field static table<string, string> labels by host network and number

---@param name string
---@return boolean
local function is_host_name(name)
  for label in (name:gsub("%.$", "") .. "."):gmatch("([^.]*)%.") do
    if #label == 0 or #label > 63 then
      return false
    end
  end
  return #name <= 255
end

---@param port table
---@param at drover.Location
---@param network table
---@param taken validate.Ports
local function port_rules(port, at, network, taken)
  if taken.labels[port.Label] then
    at:reject("duplicate port label")
  end
  taken.labels[port.Label] = true
  if port.Value < 0 or port.Value > MAX_PORT then
    check.between(at, "static", port.Value, 1, MAX_PORT)
  elseif port.Value > 0 then
    local key = port.HostNetwork .. ":" .. port.Value
    if taken.static[key] and not port.IgnoreCollision then
      at:reject("static port %d is already taken by %q", port.Value, taken.static[key])
    end
    taken.static[key] = port.Label
  end
  check.between(at, "to", port.To, -1, MAX_PORT)
  if port.IgnoreCollision and network.Mode ~= "" and network.Mode ~= "host" then
    at:reject('ignore_collision needs network mode "host", not %q', network.Mode)
  end
end

---@param network table
---@param at drover.Location
---@param taken validate.Ports
local function network_rules(network, at, taken)
  for _, port in ipairs(network.ReservedPorts or check.NONE) do
    port_rules(port, at:inside("port", port.Label), network, taken)
  end
  for _, port in ipairs(network.DynamicPorts or check.NONE) do
    port_rules(port, at:inside("port", port.Label), network, taken)
  end
  if network.Hostname ~= "" and not is_host_name(network.Hostname) then
    at:reject("hostname %q is not a valid DNS name", network.Hostname)
  end
  for key, value in pairs(network.CNI and network.CNI.Args or check.NONE) do
    if (key .. value):find(";", 1, true) then
      at:inside("cni"):reject("argument %q contains a semicolon", key)
    end
  end
  if network.MBits > 0 then
    at:warn("mbits is deprecated and has no effect")
  end
end

---@param group table
---@param at drover.Location
return function(group, at)
  local taken = { labels = {}, static = {} }
  for _, network in ipairs(group.Networks or check.NONE) do
    network_rules(network, at:inside("network"), taken)
  end
  for _, task in ipairs(group.Tasks or check.NONE) do
    for _, network in ipairs(task.Resources and task.Resources.Networks or check.NONE) do
      local inside = at:inside("task", task.Name):inside("resources"):inside("network")
      inside:warn("a network block in resources is deprecated; move it to the group")
      -- Tasks may reuse each other's labels, but not the group's.
      network_rules(
        network,
        inside,
        { labels = setmetatable({}, { __index = taken.labels }), static = taken.static }
      )
    end
  end
end
