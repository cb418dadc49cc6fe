--- Seeds: the project's own files, and values made up to fit its schemas.
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local schema = require("schema")
local tables = require("util.tables")

local samples = {}

--- The contents of the files in a directory whose names match.
function samples.files(directory, pattern)
  local names = tables.filter(assert(fs.list(directory)), function(name)
    return name:find(pattern)
  end)
  table.sort(names)
  return tables.map(names, function(name)
    return (assert(files.read(directory .. "/" .. name)))
  end)
end

--- What the captures of a pattern find in a file.
function samples.matches(path, pattern)
  local found = {}
  for text in assert(files.read(path)):gmatch(pattern) do
    found[#found + 1] = text
  end
  return found
end

function samples.jobs()
  local cases = require("tests.lib.job_cases")
  local sources = tables.map(cases.list, cases.source)
  tables.extend(sources, samples.files("tests/jobs", "%.hcl$"))
  tables.extend(sources, samples.files("examples/jobs", "%.hcl$"))
  return sources
end

local INTEGERS = { 0, 1, 2, 100, 65536, 1 << 32, 1 << 53, math.maxinteger, -1, math.mininteger }
local TEXTS = { "", "a", "web", "*", "a b", 'é\n"\\', "${meta.a}", "10s", "127.0.0.1:80", "../a/b", "%s" }

local function pick(list)
  return function(random)
    return random:pick(list)
  end
end

local SCALARS = {
  bool = pick({ true, false }),
  int = pick(INTEGERS),
  uint = pick({ table.unpack(INTEGERS, 1, 8) }),
  duration = pick(INTEGERS),
  span = pick(INTEGERS),
  time = pick({ 0, 1, 1700000000123456789 }),
  float = pick({ 0, 0.5, -1e300 }),
  string = pick(TEXTS),
  bytes = pick({ "", "\0\xff", ("ab"):rep(40) }),
  any = pick({ 1, "a", true, { 1.5, { a = "b" } }, { a = json.array() } }),
}

--- A value of a type, with fewer fields the deeper it lies.
function samples.value(random, type_name, depth)
  local expression, value = schema.parse(type_name), {}
  depth = depth or 1
  if SCALARS[expression.kind] then
    return SCALARS[expression.kind](random)
  elseif expression.kind == "optional" then
    return samples.value(random, expression.element.text, depth)
  elseif expression.kind == "record" then
    for _, field in ipairs(schema.get(type_name).fields) do
      if depth < 7 and random:one_in(depth + 1) then
        value[field.name] = samples.value(random, field.type, depth + 1)
      end
    end
    return value
  end
  for position = 1, random:number(2) do
    local key = expression.kind == "list" and position or random:pick(TEXTS)
    value[key] = samples.value(random, expression.element.text, depth)
  end
  return value
end

--- Numbers as varints, and strings after their lengths: the pieces of drover's stored formats.
function samples.binary(...)
  local out = {}
  for _, item in ipairs({ ... }) do
    local number = math.type(item) and item or #item
    while number >> 7 ~= 0 do
      out[#out + 1], number = string.char(number & 127 | 128), number >> 7
    end
    out[#out + 1] = string.char(number) .. (math.type(item) and "" or item)
  end
  return table.concat(out)
end

return samples
