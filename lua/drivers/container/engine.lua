--- A client of the Engine API. A failure is `nil, message`, and the HTTP status if there was an answer.
local async = require("async")
local duration = require("util.duration")
local http = require("net.http.client")
local json = require("json")
local tables = require("util.tables")
local url = require("net.url")

local engine = {}

local DEFAULT_TIMEOUT = 5 * duration.MINUTE
local NEWEST_KNOWN_MINOR = 44
local STREAMS = { [0] = "stdout", "stdout", "stderr", "stderr" }
local FRAME_HEAD = 8
local LONGEST_ERROR = 64 << 10

---@class drivers.container.Engine
---@field endpoint drivers.container.Endpoint
---@field version string
---@field lost async.Signal? notified when a request gets no answer
---@field images drivers.container.Images?
---@field package prefix string
---@field package http net.HttpClient
local Engine = {}
Engine.__index = Engine

---@class drivers.container.Request
---@field query table?
---@field body (table|fun(): string?)? a table is sent as JSON
---@field headers table<string, string>?
---@field endless boolean? the answer may take any time

---@param endpoint drivers.container.Endpoint
---@return drivers.container.Engine?, string?
function engine.new(endpoint)
  local material, problem
  if endpoint.tls then
    material, problem = require("tls.registry").open(endpoint.tls)
    if not material then
      return nil, problem
    end
  end
  local link = http.new(endpoint.address, material and { material = material })
  return setmetatable({ endpoint = endpoint, prefix = "", http = link }, Engine), nil
end

---@param value any
---@return any
local function without_nulls(value)
  if value == json.null then
    return nil
  end
  for key, item in pairs(type(value) == "table" and value or {}) do
    value[key] = without_nulls(item)
  end
  return value
end

--- Whatever is not a JSON object or list reads as an empty one.
---@param text string
---@return table
function engine.decode(text)
  local value = without_nulls((json.decode(text)))
  return type(value) == "table" and value or {}
end

---@param problem string?
---@return nil, string?
function Engine:unanswered(problem)
  if self.lost then
    self.lost:notify()
  end
  return nil, problem
end

--- Returns a response that is no error, with its body still to be read.
---@param method string
---@param path string with no version, unless it has its own
---@param request drivers.container.Request?
---@return net.Response?, string?, integer?
function Engine:open(method, path, request)
  request = request or {}
  local body, headers = request.body, request.headers
  if type(body) == "table" then
    headers = tables.merge(headers, { ["Content-Type"] = "application/json" })
  end
  local response, problem = self.http:open(
    method,
    (path:find("^/v%d") and "" or self.prefix) .. path .. url.format_query(request.query),
    headers,
    type(body) == "table" and json.encode(body) or body --[[@as function?]]
  )
  if not response then
    return self:unanswered(problem)
  elseif response.status < 400 then
    return response
  end
  local _ <close> = response
  local text, failure = response:read_all(LONGEST_ERROR)
  text = text or failure or ""
  local message = tostring(engine.decode(text).message or text):gsub("%f[%s]%s+$", "")
  return nil, ("API error (%d): %s"):format(response.status, message), response.status
end

---@param method string
---@param path string
---@param request drivers.container.Request?
---@return table?, string?, integer?
function Engine:call(method, path, request)
  local function exchange()
    local response <close>, problem, status = self:open(method, path, request)
    if not response then
      return nil, problem, status
    end
    local text, failure = response:read_all(http.MOST_BODY)
    if not text then
      return self:unanswered(failure)
    end
    return engine.decode(text)
  end
  if request and request.endless then
    return exchange()
  end
  local limit = self.endpoint.timeout or DEFAULT_TIMEOUT
  local in_time, reply, problem, status = async.timeout(limit, exchange)
  if not in_time then
    return self:unanswered(("%s %s: no answer in %s"):format(method, path, duration.format(limit)))
  end
  return reply, problem, status
end

--- Agrees on a version of the API.
---@return true?, string?
function Engine:greet()
  local response, problem = self.http:request("GET", "/version")
  local reply = engine.decode(response and response.body or "")
  local function minor(text)
    return math.tointeger(tostring(text):match("^1%.(%d+)$"))
  end
  local newest, oldest = minor(reply.ApiVersion), minor(reply.MinAPIVersion) or 0
  if not newest then
    return nil, problem or "what answers there is no container engine"
  end
  self.prefix = ("/v1.%d"):format(math.max(math.min(newest, NEWEST_KNOWN_MINOR), oldest))
  self.version = tostring(reply.Version)
  return true
end

--- Turns a request into a connection that carries a program's input and output.
---@param path string
---@param request drivers.container.Request
---@return net.Connection? connection
---@return (fun(): string?)|string|nil read_or_problem
function Engine:hijack(path, request)
  request.headers = { Connection = "Upgrade", Upgrade = "tcp" }
  local response <close>, problem = self:open("POST", path, request)
  if not response or response.status ~= 101 then
    return nil, problem or "the engine did not upgrade the connection"
  end
  local connection, early = response:upgraded()
  return connection,
    function()
      local bytes = early ~= "" and early or connection:read()
      early = ""
      return bytes
    end
end

--- Sorts what `read` gives into the two streams, until it ends. A terminal has one stream, and no frames.
---@param read fun(): string?
---@param tty boolean
---@param output fun(stream: "stdout"|"stderr", bytes: string)
function engine.copy_output(read, tty, output)
  local head, stream, remaining = "", "stdout", tty and math.maxinteger or 0
  for bytes in read do
    local at = 1
    while at <= #bytes do
      local wanted = remaining > 0 and math.min(remaining, #bytes) or FRAME_HEAD - #head
      local piece = bytes:sub(at, at + wanted - 1)
      at = at + #piece
      if remaining > 0 then
        remaining = remaining - #piece
        output(stream, piece)
      elseif #piece < wanted then
        head = head .. piece
      else
        local kind, length = string.unpack(">BxxxI4", head .. piece)
        head, stream, remaining = "", STREAMS[kind] or "stderr", length
      end
    end
  end
end

---@param id string a container's ID or name
---@return table?, string?, integer?
function Engine:inspect(id)
  return self:call("GET", "/containers/" .. id .. "/json")
end

--- Removes a container and its unnamed volumes, if there is one, and kills it if it runs.
---@param id string
---@return true?, string?, integer?
function Engine:remove(id)
  local removed, problem, status =
    self:call("DELETE", "/containers/" .. id, { query = { force = true, v = true } })
  if removed or status == 404 then
    return true
  end
  return nil, problem, status
end

return engine
