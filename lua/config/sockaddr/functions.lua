--- The functions of address templates. Each lists its parameters' types; `run` gets the machine's addresses first.
local diagnostic = require("hcl.diagnostic")
local ip = require("util.ip")
local tables = require("util.tables")

local LINK_LOCAL, MULTICAST = "169.254.0.0/16 fe80::/10", "224.0.0.0/4 ff00::/8"
local LOOPBACK, UNSPECIFIED = "127.0.0.0/8 ::1/128", "0.0.0.0/32 ::/128"
local PRIVATE = "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16"
local DOCUMENTATION = "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24"
local NOT_FORWARDED = DOCUMENTATION
  .. " 0.0.0.0/8 127.0.0.0/8 169.254.0.0/16 192.0.0.0/24 240.0.0.0/4"
  .. " ::/127 ::ffff:0:0/96 2001:db8::/32 2001:10::/28 fe80::/10"

local RFCS = {
  ["1918"] = PRIVATE,
  ["3849"] = "2001:db8::/32",
  ["3927"] = "169.254.0.0/16",
  ["4193"] = "fc00::/7",
  ["5737"] = DOCUMENTATION,
  ["6598"] = "100.64.0.0/10",
  ["6890"] = ("%s %s 100.64.0.0/10 192.88.99.0/24 198.18.0.0/15 64:ff9b::/96 100::/64 2001::/23 2002::/16 fc00::/7"):format(
    PRIVATE,
    NOT_FORWARDED
  ),
}

---@generic T
---@param choices table<string, T>
---@param name string
---@param what string
---@return T
local function choose(choices, name, what)
  local known = table.concat(tables.keys(choices), ", ")
  return choices[name:lower()] or diagnostic.raise(nil, nil, "%q is not a known %s (%s)", name, what, known)
end

---@param networks string
---@param outside boolean?
---@return fun(each: sockaddr.Address): boolean
local function within(networks, outside)
  return function(each)
    return ip.within(each.bytes, networks) ~= (outside or false)
  end
end

---@type table<string, fun(each: sockaddr.Address): boolean>
local FLAGS = {
  up = within("", true),
  down = within(""),
  loopback = within(LOOPBACK),
  unspecified = within(UNSPECIFIED),
  forwardable = within(NOT_FORWARDED, true),
  ["link-local unicast"] = within(LINK_LOCAL),
  ["global unicast"] = within(table.concat({ LOOPBACK, LINK_LOCAL, MULTICAST, UNSPECIFIED }, " "), true),
}

---@type table<string, fun(each: sockaddr.Address): string>
local ATTRIBUTES = {
  address = function(each)
    return ip.format(each.bytes)
  end,
  name = function(each)
    return each.name
  end,
  network = function(each)
    return ip.format(ip.mask(each.bytes, each.bits))
  end,
  netmask = function(each)
    return ip.format(ip.mask(("\255"):rep(#each.bytes), each.bits))
  end,
  mask_bits = function(each)
    return tostring(each.bits)
  end,
  string = function(each)
    return ip.format(each.bytes) .. (each.bits < 8 * #each.bytes and "/" .. each.bits or "")
  end,
  type = function(each)
    return #each.bytes == 4 and "IPv4" or "IPv6"
  end,
}
ATTRIBUTES.host = ATTRIBUTES.address

---@param attribute string
---@return fun(each: sockaddr.Address, pattern: string): boolean
local function by_pattern(attribute)
  return function(each, pattern)
    local regex, problem = require("core.regex").compile(pattern)
    return (regex or diagnostic.raise(nil, nil, "%s", problem)):match(ATTRIBUTES[attribute](each)) and true
      or false
  end
end

--- "a|b" passes if either does.
---@param test fun(each: sockaddr.Address, word: string): boolean
---@return fun(each: sockaddr.Address, words: string): boolean
local function by_words(test)
  return function(each, words)
    for word in words:gmatch("[^|]+") do
      if test(each, word) then
        return true
      end
    end
    return false
  end
end

local OF_INTERFACE = tables.set({ "up", "down", "loopback" })

--- As in go-sockaddr, an address passes with all the flags named for its interface, or any named for itself.
---@param each sockaddr.Address
---@param words string
---@return boolean
local function by_flags(each, words)
  local interface_passes
  for word in words:lower():gmatch("[^|]+") do
    local holds = choose(FLAGS, word, "flag")(each)
    if OF_INTERFACE[word] then
      interface_passes = holds and interface_passes ~= false
    elseif holds then
      return true
    end
  end
  return interface_passes == true
end

---@type table<string, fun(each: sockaddr.Address, parameter: string): boolean>
local SELECTORS = {
  address = by_pattern("address"),
  name = by_pattern("name"),
  flag = by_flags,
  flags = by_flags,
  network = by_words(function(each, word)
    local network, problem = ip.parse_network(word)
    return ip.contains(network or diagnostic.raise(nil, nil, "%s", problem), each.bytes)
  end),
  rfc = by_words(function(each, word)
    return ip.within(each.bytes, choose(RFCS, word, "RFC"))
  end),
  size = by_words(function(each, word)
    return each.bits == tonumber(word)
  end),
  type = by_words(function(each, word)
    return choose({ ip = #each.bytes, ipv4 = 4, ipv6 = 16, unix = 0 }, word, "type") == #each.bytes
  end),
}

--- What to sort by, lowest first.
---@type table<string, fun(each: sockaddr.Address): any>
local ORDERS = {
  name = ATTRIBUTES.name,
  type = ATTRIBUTES.type,
  address = function(each)
    return ("%02x"):rep(1 + #each.bytes):format(#each.bytes, each.bytes:byte(1, -1))
  end,
  default = function(each)
    return each.default and 0 or 1
  end,
  private = function(each)
    return ip.within(each.bytes, RFCS["6890"]) and 0 or 1
  end,
  size = function(each)
    return 1000 * #each.bytes + each.bits
  end,
}

---@param orders string such as "default,-size"
---@param list sockaddr.Address[]
---@return sockaddr.Address[]
local function sort(orders, list)
  local sorted, positions = {}, {}
  for position, each in ipairs(list) do
    sorted[position], positions[each] = each, position
  end
  table.sort(sorted, function(a, b)
    for sign, name in orders:gmatch("([+-]?)(%a+)") do
      local key = choose(ORDERS, name, "order")
      if key(a) ~= key(b) then
        return (key(a) < key(b)) == (sign ~= "-")
      end
    end
    return positions[a] < positions[b]
  end)
  return sorted
end

---@param wanted boolean
---@return fun(machine: any, selector: string, parameter: string, list: sockaddr.Address[]): sockaddr.Address[]
local function filter(wanted)
  return function(_, selector, parameter, list)
    local test = choose(SELECTORS, selector, "selector")
    return tables.filter(list, function(each)
      return test(each, parameter) == wanted
    end)
  end
end

local include, exclude = filter(true), filter(false)

---@param attribute string
---@param list sockaddr.Address[]
---@return string[]
local function column(attribute, list)
  return tables.map(list, choose(ATTRIBUTES, attribute, "attribute"))
end

---@param scope function `include` for private addresses, `exclude` for public ones
---@param orders string?
---@return fun(machine: sockaddr.Address[]): sockaddr.Address[]
local function routable(scope, orders)
  return function(machine)
    return sort(
      orders or "default,type,size",
      scope(nil, "rfc", "6890", tables.filter(machine, FLAGS.forwardable))
    )
  end
end

local functions = {
  include = { "string", "string", "addresses", run = include },
  exclude = { "string", "string", "addresses", run = exclude },
  GetPrivateInterfaces = { run = routable(include) },
  GetPublicInterfaces = { run = routable(exclude) },
}

---@param name string
---@param parameters string[]
---@param run function
local function define(name, parameters, run)
  functions[name] = { run = run, table.unpack(parameters) }
end

--- Defines NAME for the first address, and NAMEs for all of them.
---@param name string
---@param scope function
local function define_shortcuts(name, scope)
  define(name, {}, function(machine)
    return column("address", routable(scope)(machine))[1] or ""
  end)
  define(name .. "s", {}, function(machine)
    return table.concat(column("address", routable(scope, "type,size")(machine)), " ")
  end)
end

define_shortcuts("GetPrivateIP", include)
define_shortcuts("GetPublicIP", exclude)

define("GetInterfaceIPs", { "string" }, function(machine, pattern)
  return table.concat(column("address", sort("type,size", include(nil, "name", pattern, machine))), " ")
end)

define("GetInterfaceIP", { "string" }, function(machine, pattern)
  local named = tables.filter(include(nil, "name", pattern, machine), FLAGS.forwardable)
  return column("address", sort("type,size", named))[1] or ""
end)

define("GetAllInterfaces", {}, function(machine)
  return machine
end)

define("GetDefaultInterfaces", {}, function(machine)
  return tables.filter(machine, function(each)
    return each.default
  end)
end)

define("sort", { "string", "addresses" }, function(_, orders, list)
  return sort(orders, list)
end)

define("limit", { "integer", "addresses" }, function(_, count, list)
  return table.move(list, 1, math.min(count, #list), 1, {})
end)

define("offset", { "integer", "addresses" }, function(_, count, list)
  local skipped = count < 0 and math.max(#list + count, 0) or math.min(count, #list)
  return table.move(list, skipped + 1, #list, 1, {})
end)

define("unique", { "string", "addresses" }, function(_, attribute, list)
  local values, kept = column(attribute, list), {}
  for position, each in ipairs(list) do
    kept[#kept + 1] = values[position] ~= values[position - 1] and each or nil
  end
  return kept
end)

define("attr", { "string", "addresses" }, function(_, attribute, list)
  return column(attribute, list)[1] or ""
end)

define("join", { "string", "string", "addresses" }, function(_, attribute, separator, list)
  return table.concat(column(attribute, list), separator)
end)

return functions
