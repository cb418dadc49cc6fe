--- Unary gRPC calls. Each has a connection of its own, so there is none to keep alive or to mend.
---
--- A message is declared as its fields by number: `{ [1] = { "name", "string" } }`. A type is "int",
--- "bool", "string", "map" (of strings) or another declaration; `repeated = true` makes it a list.
local async = require("async")
local duration = require("util.duration")
local native = require("core.grpc")
local net = require("net")
local protobuf = require("core.protobuf")
local tables = require("util.tables")
local url = require("net.url")

local grpc = {}

---@alias grpc.Message table<integer, { [1]: string, [2]: string|table, repeated: boolean? }>

--- By status, from 1.
local CODES = {}
for name in
  ([[Canceled Unknown InvalidArgument DeadlineExceeded NotFound AlreadyExists PermissionDenied
  ResourceExhausted FailedPrecondition Aborted OutOfRange Unimplemented Internal Unavailable DataLoss
  Unauthenticated]]):gmatch("%S+")
do
  CODES[#CODES + 1] = name
end

local MAP_ENTRY = { { "key", "string" }, { "value", "string" } }

---@type table<table, core.Message>
local compiled = {}

---@param message grpc.Message
---@return core.Message?, string?
local function compile(message)
  if compiled[message] then
    return compiled[message]
  end
  local fields = {}
  for number, field in tables.sorted(message) do
    local kind = field[2] == "map" and MAP_ENTRY or field[2]
    fields[#fields + 1] = {
      name = field[1],
      number = number,
      type = type(kind) == "table" and compile(kind) or kind,
      repeated = field.repeated or kind == MAP_ENTRY,
    }
  end
  local made, problem = protobuf.message(fields)
  compiled[message] = made
  return made, problem
end

--- A copy of a value, with each of its maps changed. On the wire a map is a list of entries.
---@param message grpc.Message
---@param value table
---@param change fun(map: table): table
---@return table
local function with_maps(message, value, change)
  local copy = {}
  for _, field in pairs(message) do
    local kind, given = field[2], value[field[1]]
    if given and kind == "map" then
      given = change(given)
    elseif given and type(kind) == "table" then
      given = not field.repeated and with_maps(kind, given, change)
        or tables.map(given, function(item)
          return with_maps(kind, item, change)
        end)
    end
    copy[field[1]] = given
  end
  return copy
end

---@param map table<string, string>
---@return table[]
local function to_entries(map)
  return tables.map(tables.keys(map), function(key)
    return { key = key, value = map[key] }
  end)
end

---@param entries table[]
---@return table<string, string>
local function from_entries(entries)
  local map = {}
  for _, entry in ipairs(entries) do
    map[entry.key] = entry.value
  end
  return map
end

---@param address string
---@param call core.GrpcCall
---@return integer? status, string? detail
local function exchange(address, call)
  local connection <close>, unreachable = net.dial(address)
  if not connection then
    return nil, unreachable
  end
  while true do
    local output, fault = call:output()
    if not output then
      return nil, fault
    end
    connection:write(output)
    local bytes = connection:read()
    if not bytes then
      return nil, "the connection ended before the reply"
    end
    local status, detail = call:feed(bytes)
    if detail then
      return status, detail
    end
  end
end

---@param address string as for `net.dial`
---@param method { path: string, request: grpc.Message, reply: grpc.Message }
---@param request table
---@param patience integer
---@return table? reply, string? problem, string? code such as "NotFound"
function grpc.call(address, method, request, patience)
  local Request, missing = compile(method.request)
  if not Request then
    return nil, missing, "Unimplemented"
  end
  local packed = Request:pack(with_maps(method.request, request, to_entries))
  local call <close>, unstarted = native.call(method.path, packed, patience)
  if not call then
    return nil, unstarted, "Unimplemented"
  end
  local in_time, status, detail = async.timeout(patience, function()
    return exchange(address, call)
  end)
  if not in_time or CODES[status] == "DeadlineExceeded" and detail == "" then
    return nil, "no reply within " .. duration.format(patience), "DeadlineExceeded"
  elseif not status then
    return nil, detail, "Unavailable"
  elseif status ~= 0 then
    local code = CODES[status] or "Unknown"
    return nil, detail == "" and code .. ", with no reason given" or url.unescape(detail) or detail, code
  end
  local reply = assert(compile(method.reply)):unpack(detail)
  if not reply then
    return nil, "the reply is malformed", "Internal"
  end
  return with_maps(method.reply, reply, from_entries)
end

return grpc
