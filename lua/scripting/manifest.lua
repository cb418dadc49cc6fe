--- Checks a script, and the terms on which an operator applies it.
local Sandbox = require("scripting.sandbox")
local api = require("scripting.declaration")
local config = require("scripting.config")
local duration = require("util.duration")
local grants = require("scripting.grants")
local results = require("scripting.results")
local schema = require("schema")
local tables = require("util.tables")
require("schema.script")

local manifest = {}

local MOST_SOURCE, MOST_SETTINGS, MOST_NAME, MOST_SUMMARY = 256 * 1024, 64 * 1024, 64, 256
local MOST_TIME, MOST_MEMORY_MB = 10 * duration.SECOND, 1024

---@param declared table
---@return string? problem
local function check_identity(declared)
  local name, summary = declared.name, declared.summary or ""
  if declared.api ~= api.version then
    return ("the script must say `api = %d`, the version that this drover has, not %s"):format(
      api.version,
      declared.api
    )
  elseif type(name) ~= "string" or #name > MOST_NAME or not name:find("^[%l%d][%l%d-]*$") then
    return ("the script needs a name of 1 to %d lower-case letters, digits and dashes"):format(MOST_NAME)
  elseif type(summary) ~= "string" or #summary > MOST_SUMMARY or summary:find("%c") then
    return ("the summary must be one line of at most %d bytes"):format(MOST_SUMMARY)
  end
  for key in pairs(declared) do
    if not tables.find(api.script, 1, key) then
      return ("a script has no field %q"):format(key)
    end
  end
end

---@param declared table
---@return string? problem
local function check_hooks(declared)
  local hooks = declared.hooks
  for name, kind in pairs(hooks) do
    if not api.hook[name] then
      return ("%q is not a hook; the hooks are %s"):format(name, table.concat(tables.keys(api.hook), ", "))
    elseif kind ~= "function" then
      return ("the hook %s must be a function, not a %s"):format(name, kind)
    end
  end
  local period = type(declared.every) == "string" and duration.parse(declared.every) or 0
  if not next(hooks) then
    return "the script has no hooks"
  elseif hooks.on_timer and period < duration.SECOND or declared.every and not hooks.on_timer then
    return 'on_timer and `every` go together, and `every` is a duration of at least "1s"'
  elseif not hooks.on_event ~= not (declared.topics or {})[1] then
    return 'on_event and `topics` go together, as in topics = { "Job" }'
  end
end

---@param declared table
---@return string? problem
local function check_lists(declared)
  for _, field in ipairs({ "needs", "topics" }) do
    local _, problem = results.conform("[]string", declared[field] or {}, field)
    if problem then
      return problem
    end
  end
  for _, need in ipairs(declared.needs or {}) do
    if need ~= "http" and not grants.method(need) then
      return ('the script needs %q, which is neither "http" nor a method that a script can call'):format(need)
    end
  end
  if type(declared.config or {}) ~= "table" then
    return "config must be a table of settings"
  end
  return config.check(declared.config or {})
end

--- Runs a script's text in a sandbox, and checks what it declares.
---@param source string
---@param label string? what errors call it
---@return table? declared, string? problem
function manifest.read(source, label)
  if #source > MOST_SOURCE then
    return nil, ("the script is longer than %d KiB"):format(MOST_SOURCE // 1024)
  elseif not utf8.len(source) then
    return nil, "the script is not text in UTF-8"
  end
  local declared, problem = Sandbox.inspect(label or "script", source)
  if not declared then
    return nil, problem
  end
  problem = check_identity(declared) or check_lists(declared) or check_hooks(declared)
  return not problem and declared or nil, problem
end

---@param terms table
---@return string? problem
local function check_terms(terms)
  if terms.TimeLimit < 0 or terms.TimeLimit > MOST_TIME then
    return "the time limit must be at most " .. duration.format(MOST_TIME)
  elseif terms.MemoryMB < 0 or terms.MemoryMB > MOST_MEMORY_MB then
    return ("the memory limit must be at most %d MiB"):format(MOST_MEMORY_MB)
  elseif #schema.type("ScriptTerms"):pack(terms) > MOST_SETTINGS then
    return ("the settings take more than %d KiB"):format(MOST_SETTINGS // 1024)
  end
  for _, namespace in ipairs(terms.Namespaces or {}) do
    if not namespace:find("^[%w*-]+$") then
      return ("%q is not the name of a namespace, or a pattern with *"):format(namespace)
    end
  end
end

--- Makes the Script to store.
---@param source string
---@param given table ScriptTerms
---@param label string? what errors call it
---@return table? script, string? problem
function manifest.compile(source, given, label)
  local declared, problem = manifest.read(source, label)
  if not declared then
    return nil, problem
  end
  local script, needs = schema.type("ScriptTerms"):copy(given), declared.needs or {}
  script.Config, script.Exact = config.settle(declared.config or {}, script.Config or {})
  if not script.Config then
    return nil, script.Exact
  end
  script.Grants, problem = grants.settle(needs, script.Grants or {})
  problem = problem or check_terms(script)
  if problem then
    return nil, problem
  end
  script.Grants = script.Grants[1] and script.Grants
  script.Name, script.API, script.Summary, script.Source =
    declared.name, api.version, declared.summary, source
  script.Hooks, script.Topics = tables.keys(declared.hooks), declared.hooks.on_event and declared.topics
  script.Every = declared.every and duration.parse(declared.every)
  script.Namespaces = script.Namespaces and script.Namespaces[1] and script.Namespaces
  return schema.type("Script"):copy(script)
end

return manifest
