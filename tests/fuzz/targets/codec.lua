--- JSON and msgpack: with no schema, and against that of every method. An input's first line names its type.
local api = require("api")
local check = require("tests.fuzz.check")
local codec = require("core.codec")
local json = require("json")
local samples = require("tests.fuzz.samples")
local schema = require("schema")
local tables = require("util.tables")

local names, is_name

local function type_names()
  if not names then
    is_name = { any = true }
    for _, method in pairs(api.all()) do
      is_name[method.request_record], is_name[method.body_record] = true, true
      is_name[method.reply_type or "any"] = true
    end
    names = tables.keys(is_name)
  end
  return names
end

local function check_encodings(type, value)
  local packed = type:pack(value)
  local read = type:unpack(packed)
  assert(read ~= nil, "it packs what it cannot read")
  check.same(type:pack(read), packed, "msgpack")
  assert(json.decode(type:to_json(value)) ~= nil, "it writes JSON that it cannot read")
  assert(type:unpack(type:to_wire(codec.raw(packed), true)) ~= nil, "it sends what it cannot read")
  type:to_json(codec.raw(packed), true)
end

local function against_schemas(encode, decode, rounds)
  local function invent(random)
    local name = random:one_in(8) and "any" or random:pick(type_names())
    return name .. "\n" .. encode(schema.type(name), samples.value(random, name))
  end
  return {
    rounds = rounds,
    seeds = function(random)
      local seeds = {}
      for position = 1, 500 do
        seeds[position] = invent(random)
      end
      return seeds
    end,
    run = function(input)
      local name, bytes = input:match("^([^\n]*)\n?(.*)$")
      local type = schema.type(is_name[name] and name or "any")
      local value = decode(type, bytes, #bytes % 2 == 0 and "sparse" or "zeros")
      if value ~= nil then
        check_encodings(type, value)
      end
      return value ~= nil
    end,
  }
end

--- The whole values in a stream that arrives in pieces of a size, and what ended it.
local function split(bytes, size)
  local splitter, found = codec.splitter(4096), {}
  for at = 1, #bytes, size do
    splitter:feed(bytes:sub(at, at + size - 1))
    repeat
      local packed, problem = splitter:next()
      found[#found + 1] = packed
      if problem then
        return found
      end
    until not packed
  end
  return found
end

local function decoded(value, problem)
  return problem and check.result(nil, problem) or value
end

return {
  json = against_schemas(function(type, value)
    return type:to_json(value, false, true)
  end, function(type, text, fill)
    local value = decoded(type:from_json(text, fill))
    if json.decode(text) ~= nil then
      check.same(json.decode(codec.indent(text, " ")), json.decode(text), "indented JSON")
    end
    return value
  end, 2000),

  msgpack = against_schemas(function(type, value)
    return type:pack(value, true)
  end, function(type, packed, fill)
    check.same(split(packed, #packed % 7 + 1), split(packed, #packed + 1), "a stream")
    codec.field(packed, "Namespace")
    return decoded(type:unpack(packed, fill))
  end, 2000),

  --- From a target and a body to what a handler is given.
  request = {
    rounds = 1500,
    seeds = function(random)
      local seeds = {}
      for _, route in ipairs(samples.matches("docs/api-reference.md", "`(%u+ /[^`]*)`")) do
        local verb, path = route:gsub("%b{}", "web"):match("^(%u+) (%S*)")
        local method = require("api.router").find(verb, path, {})
        if method then
          local query = require("api.parameters").write(method, samples.value(random, method.request_record))
          local body =
            schema.type(method.body_record):to_json(samples.value(random, method.body_record), false, true)
          seeds[#seeds + 1] = ("%s %s%s\n%s"):format(verb, path, require("net.url").format_query(query), body)
        end
      end
      return seeds
    end,
    run = function(input)
      local read = require("api.http_request")
      local verb, target, body = input:match("^(%u*) ?([^\n]*)\n?(.*)$")
      local method, fields, query = read.route(verb, target)
      local request = method and check.result(read.request(method, fields, query, body))
      return request and schema.type(method.request_record):to_wire(request, true)
    end,
  },
}
