--- The ports that a group's proxies and gateways listen on.
local ports = {}

--- Adds a dynamic port that has the same number inside the group's network, unless the label is there.
---@param group table
---@param label string
function ports.add(group, label)
  local network = group.Networks and group.Networks[1]
  if not network or ports.find(group, label) then
    return
  end
  network.DynamicPorts = network.DynamicPorts or {}
  table.insert(
    network.DynamicPorts,
    { Label = label, Value = 0, To = -1, HostNetwork = "default", IgnoreCollision = false }
  )
end

---@param group table
---@param label string
---@return table? Port
function ports.find(group, label)
  for _, network in ipairs(group.Networks or {}) do
    for _, list in ipairs({ network.ReservedPorts or {}, network.DynamicPorts or {} }) do
      for _, port in ipairs(list) do
        if port.Label == label then
          return port
        end
      end
    end
  end
end

--- The number of a service's port, if it is known before the group is placed.
---@param group table
---@param label string
---@return integer?
function ports.fixed(group, label)
  local port = ports.find(group, label)
  local number = port and port.Value or math.tointeger(tonumber(label:match("^%d+$") or ""))
  return number and number > 0 and number or nil
end

return ports
