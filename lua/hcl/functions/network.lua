--- Functions on IP networks.
local bigint = require("core.bigint")
local ip = require("util.ip")
local value = require("hcl.value")

---@type table<string, hcl.Function>
local functions = {}

local ONE, MOST_NEW_BITS = bigint.new(1), 32

--- The address that lies `offset` after the network's first.
---@param network ip.Network
---@param offset core.BigInt  within the network
---@return string
local function address_at(network, offset)
  local hex, size = offset:to_string(16), #network.address
  hex = ("0"):rep(2 * size - #hex) .. hex
  return ip.format((network.address:gsub("()(.)", function(at, char)
    return string.char(char:byte() | tonumber(hex:sub(2 * at - 1, 2 * at), 16))
  end)))
end

--- Defines a function whose first argument is a network.
---@param name string
---@param definition table  the other parameters
---@param run fun(network: ip.Network, host_bits: integer, ...): hcl.Value?, string?
local function define(name, definition, run)
  table.insert(definition, 1, "string")
  definition.cost = 20
  function definition.run(text, ...)
    local network, why = ip.parse_network(text:sub(1, 60))
    if not network then
      return nil, why
    end
    return run(network, 8 * #network.address - network.bits, ...)
  end
  functions[name] = definition
end

---@param host_bits integer
---@param new_bits integer
---@param least integer
---@return string? problem
local function check_new_bits(host_bits, new_bits, least)
  local most = math.min(host_bits, MOST_NEW_BITS)
  if new_bits < least or new_bits > most then
    return ("this prefix can grow by %d to %d bits, not %d"):format(least, most, new_bits)
  end
end

define("cidrnetmask", {}, function(network)
  return ip.format(ip.mask(("\255"):rep(#network.address), network.bits))
end)

define("cidrhost", { "integer" }, function(network, host_bits, host)
  if bigint.new(host < 0 and -(host + 1) or host):bits() > host_bits then
    return nil, ("a prefix of %d bits has no host numbered %d"):format(network.bits, host)
  end
  return address_at(network, host < 0 and (ONE << host_bits) + bigint.new(host) or bigint.new(host))
end)

define("cidrsubnet", { "integer", "integer" }, function(network, host_bits, new_bits, subnet)
  local problem = check_new_bits(host_bits, new_bits, 0)
  if problem or subnet >> new_bits ~= 0 then
    return nil, problem or ("%d more bits give no subnet numbered %d"):format(new_bits, subnet)
  end
  return address_at(network, bigint.new(subnet) << host_bits - new_bits) .. "/" .. network.bits + new_bits
end)

define("cidrsubnets", { rest = "integer" }, function(network, host_bits, ...)
  local subnets, free = {}, bigint.new(0)
  for position, new_bits in ipairs({ ... }) do
    local problem = check_new_bits(host_bits, new_bits, 1)
    if problem then
      return nil, problem
    end
    local shift = host_bits - new_bits
    local start = (free + (ONE << shift) - ONE) >> shift << shift
    if start:bits() > host_bits then
      return nil, ("there is no room left for subnet %d"):format(position)
    end
    subnets[position], free =
      address_at(network, start) .. "/" .. network.bits + new_bits, start + (ONE << shift)
  end
  return value.list(subnets, "string")
end)

return functions
