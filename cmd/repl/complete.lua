--- What could follow the text before the cursor. It reads tables, and calls none of the user's functions.
local client = require("sdk.client")
local inspect = require("sdk.inspect")
local names = require("cmd.lib.names")
local requests = require("sdk.requests")
local strings = require("util.strings")
local tables = require("util.tables")

--- The live names that a field takes; those that are vague go by the method's service.
local FIELDS = {
  JobID = { "job" },
  NodeID = { "node" },
  NodeName = { "node_name" },
  AllocID = { "allocation" },
  EvalID = { "evaluation" },
  DeploymentID = { "deployment" },
  Namespace = { "namespace" },
  namespace = { "namespace" },
  Region = { "region" },
  ["Job.Prefix"] = { "job" },
  ["Namespace.Name"] = { "namespace" },
  ["NodePool.Name"] = { "pool" },
  ["Variables.Path"] = { "variable" },
}
local ANY_STRING = { "job", "node_name" }

---@param path string such as "jobs[1].Meta"
---@param env table
---@return any
local function evaluate(path, env)
  local value = env ---@type any
  for key in path:gsub("%[(%d+)%]", ".%1"):gmatch("[^.]+") do
    local ok, inner = pcall(function()
      local is_ours = value == env or client.meaning(value)
      return is_ours and value[key] or rawget(value, math.tointeger(key) or key)
    end)
    value = ok and inner or nil
  end
  return value
end

---@param value any
---@param after_colon boolean
---@return string[]
local function members(value, after_colon)
  local meaning, found = client.meaning(value), {}
  if meaning and meaning.method then
    return tables.map(
      after_colon and require("sdk.reference").functions_of(meaning.method) or {},
      function(declared)
        return declared.name
      end
    )
  elseif meaning then
    local services = client.services()
    return tables.keys(meaning.name and services[meaning.name] or tables.merge(services, client.SETTINGS))
  end
  local inherited = (debug.getmetatable(value) or {}).__index
  for _, source in ipairs({ type(value) == "table" and value or {}, inherited }) do
    for key, item in next, type(source) == "table" and source or {} do
      local fits = inspect.is_name(key)
        and not key:find("^__")
        and (not after_colon or type(item) == "function")
      found[#found + 1] = fits and key or nil
    end
  end
  return found
end

--- The string that the text ends in, if any, and where its open braces are.
---@param text string
---@return integer? quote, integer[] braces
local function scan(text)
  local quote, escaped, braces = nil, false, {}
  for at = 1, #text do
    local char = text:sub(at, at)
    if quote then
      quote = (escaped or char ~= text:sub(quote, quote)) and quote or nil
      escaped = not escaped and char == "\\"
    elseif char == '"' or char == "'" then
      quote = at
    elseif char == "{" or char == "}" then
      braces[#braces + (char == "{" and 1 or 0)] = char == "{" and at or nil
    end
  end
  return quote, braces
end

--- The method whose request is being typed, and the record of the innermost table.
---@param text string
---@param braces integer[]
---@param env table
---@return sdk.Meaning?, schema.Record?
local function request_at(text, braces, env)
  local schema = require("schema")
  local meaning, record
  for _, at in ipairs(braces) do
    local before = text:sub(math.max(at - 200, 1), at - 1)
    local callee = client.meaning(evaluate(before:match("([%w_.]+):?[%w_]*%s*%(?%s*$") or "?", env))
    local field = record and record.by_name[before:match("([%w_]+)%s*=%s*$")]
    if callee and callee.method then
      meaning, record = callee, requests.record(callee.method)
    elseif field then
      local name = field.type:match("^[%[%]?]*(%u.*)$")
      record = name and schema.get(name)
    end
  end
  return meaning, record
end

---@param text string
---@param quote integer
---@param meaning sdk.Meaning?
---@param env table
---@return string[]
local function live_names(text, quote, meaning, env)
  local assigned = strings.trim_end(text:sub(1, quote - 1)):match("^(.*)=$")
  local field, found = strings.after_last(strings.trim_end(assigned or ""), "^%w_"), {}
  local service = meaning and meaning.name:match("^[^.]*") or ""
  local link = (meaning or client.meaning(env.client) or {}).link
  local mark = text:sub(quote, quote)
  for _, kind in ipairs(link and (FIELDS[service .. "." .. field] or FIELDS[field] or ANY_STRING) or {}) do
    for _, name in ipairs(names.of(link(), kind, text:sub(quote + 1):match("^[^\\]*"))) do
      found[#found + 1] = name:gsub("[\\" .. mark .. "]", "\\%0") .. mark
    end
  end
  return found
end

---@param text string
---@param env table the REPL's globals
---@return string[] words in order
---@return string typed the end of the text, with which each of them starts
return function(text, env)
  local quote, braces = scan(text)
  local meaning, record = request_at(text, braces, env)
  local tail = text:sub(-200)
  local typed = quote and text:sub(quote + 1) or tail:match("[%w_]*$")
  local found
  local before = tail:sub(1, #tail - #typed)
  local path, separator = before:match("([%a_][%w_.%[%]]*)([.:])$")
  if quote then
    found = live_names(text, quote, meaning, env)
  elseif path and not path:find("%.$") then
    found = members(evaluate(path, env), separator == ":")
  elseif record and before:find("[{,]%s*$") then
    found = tables.map(record.fields, function(field)
      return field.name .. " = "
    end)
  else
    found = tables.extend(members(env, false), typed ~= "" and tables.keys(inspect.KEYWORDS) or {})
  end
  return tables.keys(tables.set(tables.filter(found, function(word)
    return word:sub(1, #typed) == typed
  end))),
    typed
end
