--- The proxy that the usual variables name for a download. It runs in a worker, and a bad variable raises.
local crypto = require("core.crypto")
local ip = require("util.ip")
local net = require("net")
local source = require("client.artifacts.source")
local url = require("net.url")

local proxy = {}

local LONGEST_ANSWER = 64 << 10
local ALWAYS_DIRECT = "localhost,127.0.0.0/8,::1,"

---@class artifacts.Proxy
---@field address string
---@field authorization string?

---@param name string
---@return string?
local function variable(name)
  return (os.getenv(name:upper()) or ""):match(".+") or (os.getenv(name) or ""):match(".+")
end

--- An entry is `*`, an address, a network, or a name with all beneath it, perhaps with a port.
---@param entry string
---@param host string
---@param port integer
---@return boolean
local function covers(entry, host, port)
  local network, address = ip.parse_network(entry), ip.parse(host)
  if network then
    return address ~= nil and ip.contains(network, address)
  end
  local name, own_port = net.split(entry)
  local suffix = (name or entry):gsub("^%*?%.?", ".", 1)
  return entry == "*"
    or (not name or own_port == port) and (host == (name or entry) or host:sub(-#suffix) == suffix)
end

---@param scheme string
---@param address string "host:port"
---@return artifacts.Proxy?
function proxy.find(scheme, address)
  local named, host, port = variable(scheme .. "_proxy"), net.split(address:lower())
  if not named or not host then
    return nil
  end
  for entry in (ALWAYS_DIRECT .. (variable("no_proxy") or "")):lower():gmatch("[^,%s]+") do
    if
      covers(entry, host, port --[[@as integer]])
    then
      return nil
    end
  end
  local place = source.split(named:find("://") and named or "http://" .. named)
  if not place or place.scheme ~= "http" then
    error(("%s_PROXY must be like http://HOST:PORT"):format(scheme:upper()), 0)
  end
  local login = place.user
    and assert(url.unescape(place.user), "the proxy's user or password has a bad escape")
  return {
    address = place.host .. (place.host:find(":%d+$") and "" or ":80"),
    authorization = login and "Basic " .. crypto.to_base64(login),
  }
end

--- Has the proxy open a tunnel, and starts TLS in it.
---@param through artifacts.Proxy
---@param address string
---@param options net.TlsOptions
---@return net.Connection?, string?
function proxy.tunnel(through, address, options)
  local connection, problem = net.dial(through.address)
  if not connection then
    return nil, problem
  end
  local login = through.authorization and "Proxy-Authorization: " .. through.authorization .. "\r\n" or ""
  connection:write(("CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n"):format(address, address, login))
  local answer = ""
  repeat
    local bytes = #answer < LONGEST_ANSWER and connection:read()
    answer = answer .. (bytes or "")
  until not bytes or answer:find("\r\n\r\n", 1, true)
  if not answer:find("^HTTP/1%.%d 2") then
    return nil, ("the proxy answered %q"):format(answer:match("^%C*"):sub(1, 200))
  end
  problem = select(2, require("net.tls").connect(connection, net.split(address) or "", options))
  return not problem and connection or nil, problem
end

return proxy
