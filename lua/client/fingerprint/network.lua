--- The addresses on which allocations get their ports.
local files = require("util.files")
local sys = require("core.sys")
local tables = require("util.tables")

local DEFAULT_MBITS = 1000

--- The interface of the default route with the lowest metric.
---@return string?
local function default_interface()
  local best, lowest = nil, math.huge
  local route = "\n(%S+)%s+00000000%s+%x+%s+%x+%s+%d+%s+%d+%s+(%d+)%s+00000000"
  for name, metric in (files.read("/proc/net/route") or ""):gmatch(route) do
    if tonumber(metric) < lowest then
      best, lowest = name, tonumber(metric) or lowest
    end
  end
  for name in
    (files.read("/proc/net/ipv6_route") or ""):gmatch("%f[%x]" .. ("0"):rep(32) .. " 00 0+ 00 [^\n]* (%S+)\n")
  do
    best = best or name ~= "lo" and name or nil
  end
  return best
end

---@param entry core.Interface
---@return boolean
local function is_link_local(entry)
  return entry.address:find("^169%.254%.") ~= nil or entry.address:find("^fe[89ab]%x:") ~= nil
end

--- An interface's addresses, those of the preferred family first.
---@param entries core.Interface[]
---@param name string
---@param settings client.Settings
---@return core.Interface[]
local function addresses_of(entries, name, settings)
  local preferred, others, link_local = {}, {}, {}
  for _, entry in ipairs(entries) do
    if entry.name == name then
      local wanted = entry.family == settings.client.PreferredAddressFamily
      table.insert(is_link_local(entry) and link_local or wanted and preferred or others, entry)
    end
  end
  if #preferred + #others == 0 and not settings.flag("fingerprint.network.disallow_link_local", false) then
    return link_local
  end
  return tables.extend(preferred, others)
end

---@param name string
---@param fact string
---@return string
local function read_fact(name, fact)
  return (files.read(("/sys/class/net/%s/%s"):format(name, fact)) or ""):match("%S*")
end

---@param cidr string
---@param address string
---@return boolean
local function contains(cidr, address)
  local ip = require("util.ip")
  local network, parsed = ip.parse_network(cidr), ip.parse(address)
  return network ~= nil and parsed ~= nil and ip.contains(network, parsed)
end

--- The names under which jobs can ask for an address.
---@param entry core.Interface
---@param is_default boolean
---@param host_networks table[]?
---@return table[] NodeNetworkAddresses
local function aliases_of(entry, is_default, host_networks)
  local found = {}
  local function add(alias, ports)
    found[#found + 1] =
      { Family = entry.family, Alias = alias, Address = entry.address, ReservedPorts = ports }
  end
  for _, network in ipairs(host_networks or {}) do
    local on_interface = network.Interface == "" or network.Interface == entry.name
    if on_interface and (network.CIDR == "" or contains(network.CIDR, entry.address)) then
      add(network.Name, network.ReservedPorts)
    end
  end
  if is_default and not tables.find(host_networks, "Name", "default") then
    add("default", "")
  end
  return found
end

---@type client.Fingerprinter
return function(node, settings)
  local client, resources = settings.client, node.NodeResources
  local entries, problem = sys.interfaces()
  if not entries then
    return "cannot list the network interfaces: " .. problem
  end
  local chosen = client.NetworkInterface
  if chosen == "" then
    local first = tables.find(entries, "loopback", false) or entries[1]
    chosen = default_interface() or first and first.name
  elseif not tables.find(entries, "name", chosen) then
    return ("client.network_interface: %q is not an interface that is up and has an address"):format(chosen)
  end

  resources.Networks, resources.NodeNetworks, node.HostNetworks = {}, {}, {}
  for _, network in ipairs(client.HostNetworks or {}) do
    node.HostNetworks[network.Name] = network
  end
  for name in
    tables.sorted(tables.set(tables.map(entries, function(entry)
      return entry.name
    end)))
  do
    local addresses, usable = {}, addresses_of(entries, name, settings)
    for _, entry in ipairs(usable) do
      tables.extend(addresses, aliases_of(entry, name == chosen, client.HostNetworks))
    end
    if #addresses > 0 or name == chosen then
      local speed = client.NetworkSpeed > 0 and client.NetworkSpeed
        or math.tointeger(read_fact(name, "speed"):match("^[1-9]%d*"))
        or DEFAULT_MBITS
      local mac = read_fact(name, "address"):gsub("^[0:]*$", "")
      local network = { Mode = "host", Device = name, MacAddress = mac, Speed = speed, Addresses = addresses }
      table.insert(resources.NodeNetworks, network)
      for _, entry in ipairs(name == chosen and usable or {}) do
        local cidr = entry.address .. (entry.family == "ipv4" and "/32" or "/128")
        table.insert(
          resources.Networks,
          { Mode = "host", Device = name, CIDR = cidr, IP = entry.address, MBits = speed }
        )
      end
    end
  end
  node.Attributes["unique.network.ip-address"] = resources.Networks[1] and resources.Networks[1].IP
end
