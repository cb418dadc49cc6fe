--- Works out the addresses that an agent listens on and advertises.
local ip = require("util.ip")
local net = require("net")
local tables = require("util.tables")

local addresses = {}

---@param text string
---@return string?, string?
local function expand(text)
  if not text:find("{{", 1, true) then
    return text
  end
  return require("config.sockaddr").expand(text)
end

---@param text string
---@param several boolean?
---@return string? words with single spaces between them, and none repeated
---@return string? problem
local function expand_words(text, several)
  local expanded, problem = expand(text)
  local words, seen = {}, {}
  for word in (expanded or ""):gmatch("%S+") do
    words[#words + 1], seen[word] = not seen[word] and word or nil, true
  end
  if #words == 0 then
    return nil, problem or ("%s matches nothing on this machine"):format(text)
  elseif #words > 1 and not several then
    return nil, ("%s gives several values (%s), and one is required"):format(text, table.concat(words, ", "))
  end
  return table.concat(words, " ")
end

---@param text string addresses, host names or a template
---@param several boolean?
---@return string? ips, string? problem
local function listening(text, several)
  local words, problem = expand_words(text, several)
  local ips = {}
  for word in (words or ""):gmatch("%S+") do
    local found, failure = net.resolve(word:match("^%[(.*)%]$") or word)
    if not found then
      return nil, failure
    end
    ips[#ips + 1] = tables.filter(found, function(each)
      return not each:find(":", 1, true)
    end)[1] or found[1]
  end
  return words and table.concat(ips, " "), problem
end

---@param bound string
---@param dev boolean
---@return string? host, string? problem
local function default_host(bound, dev)
  local address = ip.parse(bound) or ""
  if not dev and ip.within(address, "127.0.0.0/8 ::1/128") then
    return nil, "other machines could not reach a loopback address, so it must be set"
  elseif address:find("[^%z]") then
    return bound
  end
  local private, problem = expand("{{ GetPrivateIP }}")
  if private == "" then
    return nil, "this machine has no private IP address, so it must be set"
  end
  return private, problem
end

---@param config table
---@param service string
---@return string? address, string? problem
local function advertised(config, service)
  local given = config.AdvertiseAddrs[service]
  local host, problem
  if given == "" then
    host, problem = default_host(config.Addresses[service]:match("%S+"), config.DevMode)
  else
    host, problem = expand_words(given)
  end
  if not host then
    return nil, problem
  end
  local name, port = net.split(host, config.Ports[service])
  if not name or name == "" then
    return nil, ("%q is not a host, or a host and port"):format(host)
  end
  return net.join(name, port --[[@as integer]])
end

--- Replaces templates and fills in defaults, in place.
---@param config table AgentConfig
---@return string? problem
function addresses.resolve(config)
  local first_problem
  local function set(block, name, path, value, problem)
    block[name] = value or block[name]
    first_problem = first_problem or not value and ("%s: %s"):format(path, problem) or nil
  end
  set(config, "BindAddr", "bind_addr", listening(config.BindAddr))
  for _, service in ipairs({ "HTTP", "RPC", "Serf" }) do
    local given = config.Addresses[service] ~= "" and config.Addresses[service] or config.BindAddr
    if first_problem then
      return first_problem
    end
    set(config.Addresses, service, "addresses." .. service:lower(), listening(given, service == "HTTP"))
    if service ~= "Serf" or config.Server.Enabled then
      set(config.AdvertiseAddrs, service, "advertise." .. service:lower(), advertised(config, service))
    end
  end
  if config.DNS.Enabled then
    set(config.DNS, "Address", "dns.address", listening(config.DNS.Address, true))
  end
  local client = config.Client
  if client.Enabled and client.NetworkInterface ~= "" then
    set(client, "NetworkInterface", "client.network_interface", expand_words(client.NetworkInterface))
  end
  for _, network in ipairs(client.Enabled and client.HostNetworks or {}) do
    if network.Interface ~= "" then
      set(network, "Interface", "client.host_network.interface", expand_words(network.Interface))
    end
  end
  return first_problem
end

return addresses
