--- Makes a method's request from an HTTP one.
local parameters = require("api.parameters")
local router = require("api.router")
local schema = require("schema")
local url = require("net.url")

local read = {}

local NO_QUERY = {}

--- Gives each absent field of a request its zero, without copying them in.
local zeros_of = setmetatable({}, {
  __index = function(known, method)
    known[method] = { __index = schema.type(method.request_record):copy({}) }
    return known[method]
  end,
})

---@param verb string
---@param target string
---@return api.Method? method
---@return any fields that the route gives; or what is wrong
---@return any query or the status
function read.route(verb, target)
  local mark = target:find("?", 1, true)
  local path, text = mark and target:sub(1, mark - 1) or target, mark and target:sub(mark + 1) or ""
  local query, problem = NO_QUERY, nil ---@type table<string, string>?, string?
  if text ~= "" then
    query, problem = url.parse_query(text)
  end
  local method, fields, status = router.find(verb, path, query)
  if method and not query then
    return nil, problem, 400
  end
  return method, fields, status or query
end

---@param headers table<string, string>
---@return string?
function read.token(headers)
  local bearer = headers.authorization
  return headers["x-nomad-token"] or bearer and bearer:match("^[Bb][Ee][Aa][Rr][Ee][Rr] +(%S+)")
end

---@param header string? `key=value,...`
---@return table<string, string>?
function read.pairs(header)
  local found = {}
  for pair in (header or ""):gmatch("[^,]+") do
    local key, value = pair:match("^=*([^=]+)=(.*)$")
    if key then
      found[key] = value
    end
  end
  return header and found
end

--- Whether a request's body is for its handler to read, a piece at a time.
---@param head core.HttpHead
---@return boolean?
function read.is_upload(head)
  local method = router.find(head.method, head.target:match("^[^?]*"))
  return method and method.uploads
end

---@param method api.Method
---@param fields table what the route gives
---@param query table<string, string>
---@param body string
---@return table? request, string? problem, integer? status
function read.request(method, fields, query, body)
  local request = fields
  if method.raw_body then
    request[method.raw_body] = body
  elseif body ~= "" then
    local problem
    request, problem = schema.type(method.body_record):from_json(body, method.body and "sparse")
    if not request then
      return nil, "cannot read the request body: " .. problem, 400
    end
    for field, value in pairs(fields) do
      request[field] = value
    end
  end
  if query ~= NO_QUERY then
    local ok, problem = parameters.read(method, query, request)
    if not ok then
      return nil, problem, 400
    end
  end
  setmetatable(request, zeros_of[method])
  if method.from_http then
    return method.from_http(request, query)
  end
  return request
end

return read
