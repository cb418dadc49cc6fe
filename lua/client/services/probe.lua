--- Runs one TCP or HTTP check, once.
local async = require("async")
local http = require("net.http.client")
local net = require("net")

local MOST_OUTPUT, MOST_REDIRECTS = 3 * 1024, 10

---@param address string
---@return boolean passed, string output
local function connect(address)
  local connection <close>, problem = net.dial(address)
  return connection ~= nil, problem or "nomad: tcp ok"
end

---@param response net.Response
---@return string
local function beginning_of(response)
  local text = ""
  repeat
    local piece = response:read()
    text = text .. (piece or "")
  until not piece or #text >= MOST_OUTPUT
  return text:sub(1, MOST_OUTPUT)
end

--- Redirects are followed only to other paths of the same address.
---@param address string
---@param check table
---@return boolean passed, string output, integer? status
local function request(address, check)
  local secure = check.Protocol == "https"
    and {
      server_name = check.TLSServerName ~= "" and check.TLSServerName or nil,
      skip_verify = check.TLSSkipVerify,
    }
  local client <close> = http.new(address, secure or nil)
  local path = check.Path:gsub("^/?", "/"):gsub(" ", "%%20")
  for _ = 0, MOST_REDIRECTS do
    local body = check.Body ~= "" and check.Body or nil
    local response <close>, problem =
      client:open(check.Method ~= "" and check.Method or "GET", path, check.Header, body)
    if not response then
      return false, "nomad: " .. problem
    end
    local location = response.status // 100 == 3 and response.headers.location or ""
    path = location:match("^/[^/].*") or location:match("^/$")
    if not path then
      return response.status < 400,
        response.status < 400 and "nomad: http ok" or beginning_of(response),
        response.status
    end
  end
  return false, ("nomad: stopped after %d redirects"):format(MOST_REDIRECTS)
end

---@param check client.Check
---@return boolean passed, string output, integer? status
return function(check)
  if not check.host then
    return false, "nomad: " .. check.problem
  end
  local address, definition = net.join(check.host, assert(check.port)), check.definition
  local in_time, passed, output, status = async.timeout(definition.Timeout, function()
    return (definition.Type == "tcp" and connect or request)(address, definition)
  end)
  if not in_time then
    return false, ("nomad: no answer from %s in time"):format(address)
  end
  return passed, output, status
end
