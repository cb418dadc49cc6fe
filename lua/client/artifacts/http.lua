--- Downloads over HTTP and HTTPS. It runs in a worker, and raises its failures.
local client = require("net.http.client")
local crypto = require("core.crypto")
local proxy = require("client.artifacts.proxy")
local source = require("client.artifacts.source")
local tables = require("util.tables")
local url = require("net.url")

local http = {}

local MOST_REDIRECTS, LARGEST_TEXT = 10, 16 << 20
local REDIRECTS = tables.set({ 301, 302, 303, 307, 308 })
local PORTS = { http = ":80", https = ":443" }

--- These are not passed on to another host.
local PRIVATE = tables.set({ "authorization", "cookie", "Host", "x-amz-security-token" })

---@class artifacts.Request
---@field headers table<string, string>?
---@field insecure boolean?
---@field most_bytes integer? 0 is no limit

---@param from artifacts.Url
---@param location string
---@return artifacts.Url
local function follow(from, location)
  local origin = from.scheme .. "://" .. from.host
  local base = location:find("^%a[%w+.-]*:") and ""
    or location:find("^//") and from.scheme .. ":"
    or location:find("^/") and origin
    or origin .. (location:find("^%?") and from.path or from.path:match("^.*/") or "/")
  return source.split(base .. location) or error("it is redirected to what is not a URL", 0)
end

--- Sends a request, through a proxy if one is named for it.
---@param link net.HttpClient
---@param address artifacts.Url
---@param target string
---@param headers table<string, string>
---@return net.Response?, string?
local function send(link, address, target, headers)
  local through = proxy.find(address.scheme, link.address)
  if through and address.scheme == "http" then
    local own = { Host = headers.Host or link:host(), ["proxy-authorization"] = through.authorization }
    return client
      .new(through.address)
      :open("GET", "http://" .. link:host() .. target, tables.merge(headers, own))
  end
  link.dial = through and function(place, options)
    return proxy.tunnel(through, place, options)
  end
  return link:open("GET", target, headers)
end

---@param address artifacts.Url
---@param request artifacts.Request
---@return net.Response response whose status is no redirect
local function open(address, request)
  local headers = { ["user-agent"] = "drover" }
  for name, value in pairs(request.headers or {}) do
    assert(
      name:find("^[%w!#$%%&'*+.^_`|~-]+$") and not value:find("[\r\n%z]"),
      ("the header %q is not valid"):format(name)
    )
    headers[name:lower() == "host" and "Host" or name:lower()] = value
  end
  for _ = 0, MOST_REDIRECTS do
    local port = PORTS[address.scheme] or error(("%q is not HTTP or HTTPS"):format(address.scheme), 0)
    if address.user and not headers.authorization then
      local login = assert(url.unescape(address.user), "its user name or password has a bad escape")
      headers.authorization = "Basic " .. crypto.to_base64(login:find(":") and login or login .. ":")
    end
    local link = client.new(
      address.host .. (address.host:find(":%d+$") and "" or port),
      address.scheme == "https" and { skip_verify = request.insecure } or nil
    )
    local target = (address.path ~= "" and address.path or "/")
      .. (address.query ~= "" and "?" or "")
      .. address.query
    local response = assert(send(link, address, target, headers))
    if not REDIRECTS[response.status] or not response.headers.location then
      return response
    end
    response:close()
    local following = follow(address, response.headers.location)
    for name in pairs((following.host ~= address.host or following.scheme < address.scheme) and PRIVATE or {}) do
      headers[name] = nil
    end
    address = following
  end
  error(("it is redirected more than %d times"):format(MOST_REDIRECTS), 0)
end

---@param address artifacts.Url
---@param request artifacts.Request
---@param take fun(bytes: string)
local function get(address, request, take)
  local response <close> = open(address, request)
  assert(response.status // 100 == 2, ("bad response code: %d"):format(response.status))
  local most, size = request.most_bytes or 0, 0
  local declared = math.tointeger(tonumber(response.headers["content-length"] or "")) or 0
  repeat
    local bytes, problem = response:read()
    assert(not problem, problem)
    size = size + #(bytes or "")
    if most > 0 and math.max(size, declared) > most then
      error(("it is larger than the limit of %d bytes"):format(most), 0)
    end
    take(bytes or "")
  until not bytes
end

---@param address artifacts.Url
---@param request artifacts.Request
---@param path string
function http.save(address, request, path)
  local output <close> = assert(io.open(path, "wb"))
  get(address, request, function(bytes)
    assert(output:write(bytes))
  end)
  assert(output:flush())
end

---@param address artifacts.Url
---@param request artifacts.Request
---@return string
function http.text(address, request)
  local pieces = {}
  get(address, tables.merge(request, { most_bytes = LARGEST_TEXT }), function(bytes)
    pieces[#pieces + 1] = bytes
  end)
  return table.concat(pieces)
end

return http
