--- One plugin: checking what its file returned, configuring it, and calling its hooks.
---
--- A plugin is trusted, but it shares the agent's loop, so a hook that fails, hangs or spins is ended.
local async = require("async")
local driver_config = require("drivers.config")
local duration = require("util.duration")
local schema = require("schema")
local settings = require("sdk.settings")
local tables = require("util.tables")

local plugin = {}

local PATIENCE, TICK = 30 * duration.SECOND, 50 * duration.MILLISECOND
local STRIDE, MOST_STRIDES = 100000, 300
local SPUN = "it computed for too long without waiting"
local PRODUCT = debug.getinfo(1, "S").source:match("^(.*)plugins/plugin%.lua$")
local KINDS =
  { device = "plugins.device", driver = "plugins.driver", fingerprinter = "plugins.fingerprinter" }

local FORM = {
  name = "string",
  api = "any",
  kind = "string",
  summary = "string?",
  config = "table?",
  task_config = "table?",
  hooks = "table",
}

--- Every plugin has these, and may declare them again with other defaults.
---@type table<string, sdk.Setting>
local STANDARD = {
  enabled = { type = "boolean", default = true },
  fingerprint_period = { type = "duration", default = "1m" },
}

---@class plugins.Plugin
---@field name string
---@field declared table what its file returned
---@field kind plugins.Kind
---@field config table
---@field context table what its hooks get last
---@field problem string? of the last fingerprint
---@field status any what it offers now, in the form of its kind
local Plugin = {}
Plugin.__index = Plugin

--- Runs a function, and raises an error in it if it computes for long with no wait. That is counted in
--- instructions, which a busy machine does not inflate.
---@param body function
---@param ... any
---@return boolean ok, any ...
local function run_watched(body, ...)
  local strides, ticker = 0, nil
  -- From then on it is raised at each of the plugin's instructions, so that `pcall` in a loop cannot carry on.
  local function insist()
    local source = debug.getinfo(2, "S").source
    if source == debug.getinfo(body, "S").source or source:sub(1, #PRODUCT) ~= PRODUCT then
      error(SPUN, 2)
    end
  end
  debug.sethook(function()
    strides = strides + 1
    if not ticker then
      ticker = require("core.loop").timer(TICK, function()
        strides, ticker = 0, nil
      end)
    elseif strides > MOST_STRIDES and not debug.getinfo(2, "S").source:find("async/init%.lua$") then
      debug.sethook(insist, "", 1)
      error(SPUN, 2)
    end
  end, "", STRIDE)
  local _ <close> = async.defer(function()
    debug.sethook()
  end)
  return pcall(body, ...)
end

--- As `call`, with no limit on how long the hook may wait.
---@param hook string
---@param ... any
---@return any result, string? problem, any more
function Plugin:call_patiently(hook, ...)
  local body, arguments = self.declared.hooks[hook], table.pack(...)
  if not body then
    return nil
  end
  arguments[arguments.n + 1] = self.context
  local ok, result, problem, more = run_watched(body, table.unpack(arguments, 1, arguments.n + 1))
  if not ok and result == async.CANCELLED then
    error(result)
  elseif not ok then
    return nil, tostring(result)
  end
  return result, not result and problem ~= nil and tostring(problem) or nil, more
end

--- Calls a hook, if the plugin has it. An error is returned as its failure.
---@param hook string
---@param ... any
---@return any result, string? problem, any more
function Plugin:call(hook, ...)
  local arguments = table.pack(...)
  local in_time, result, problem, more = async.timeout(PATIENCE, function()
    return self:call_patiently(hook, table.unpack(arguments, 1, arguments.n))
  end)
  return result,
    in_time and problem or not in_time and ("%s took over %s"):format(hook, duration.format(PATIENCE)) or nil,
    more
end

--- Checks what a hook gave against a type of the schema language.
---@param type_name string
---@param value any
---@param what string
---@return any copy, string? problem
function plugin.fit(type_name, value, what)
  local requests = require("sdk.requests")
  return requests.attempt(requests.fit, schema.parse(type_name), value, what)
end

--- Attributes are text, and a plugin may give numbers and booleans for them.
---@param given any
---@param prefix string
---@return table<string, string>?, string?
function plugin.attributes(given, prefix)
  if type(given) ~= "table" then
    return nil, "the attributes must be a table"
  end
  local attributes = {}
  for key, value in pairs(given) do
    local kind = type(value)
    if type(key) ~= "string" or not key:find("^[%w_.-]+$") then
      return nil, ("%q is not a name for an attribute"):format(tostring(key))
    elseif kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
      return nil, ("the attribute %q is a %s"):format(key, kind)
    end
    attributes[prefix .. key] = tostring(value)
  end
  return attributes
end

---@param declared any
---@return string? problem
local function check(declared)
  local problem = settings.check_form(declared, FORM, "a plugin") or settings.check_api(declared)
  if problem then
    return problem
  elseif not declared.name:find("^%l[%l%d_-]*$") then
    return "its name must be lower-case letters, digits, - and _"
  elseif not KINDS[declared.kind] then
    return "its kind must be one of " .. table.concat(tables.keys(KINDS), ", ")
  elseif declared.task_config and declared.kind ~= "driver" then
    return "only a driver has task_config"
  end
  problem = settings.check_form(declared.hooks, require(KINDS[declared.kind]).hooks, "hooks")
    or settings.check(declared.config, "config")
    or settings.check(declared.task_config, "task_config")
  for name, standard in pairs(not problem and STANDARD or {}) do
    local own = (declared.config or {})[name] or standard
    if own.type ~= standard.type or own.default == nil then
      return ("config.%s must be a %s with a default"):format(name, standard.type)
    end
  end
  return problem
end

local records = 0

--- Declares a schema record for some settings.
---@param declared table<string, sdk.Setting>?
---@return string name
function plugin.record(declared)
  records = records + 1
  return schema.record("PluginSettings" .. records, settings.fields(declared))
end

---@param declared table
---@param block table? of the agent's configuration
---@return table? config, string? problem
local function configure(declared, block)
  local all = tables.merge(STANDARD, declared.config)
  local config, problem = driver_config.decode(plugin.record(all), block and block.Config or {})
  problem = problem
    or block and (block.Args or {})[1] and "args are for Nomad's plugin binaries; use config"
    or assert(config).fingerprint_period < 10 * duration.MILLISECOND and "fingerprint_period must be at least 10ms"
    or settings.check_values(all, assert(config), tostring)
  return not problem and config or nil, problem
end

--- Its globals are its own, so that plugins cannot collide.
---@param chunk function
---@param client_settings client.Settings
---@return plugins.Plugin?, string?
local function from_chunk(chunk, client_settings)
  debug.setupvalue(chunk, 1, setmetatable({ drover = require("sdk.library").drover }, { __index = _G }))
  local ok, declared = run_watched(chunk)
  local problem = not ok and tostring(declared) or check(declared)
  if problem then
    return nil, problem
  end
  local config, invalid = configure(declared, tables.find(client_settings.plugins, "Name", declared.name))
  if not config then
    return nil, invalid
  end
  local logger, context = require("log").named("client.plugin." .. declared.name), { config = config }
  function context.log(_, text, ...)
    logger:info(select("#", ...) > 0 and text:format(...) or tostring(text))
  end
  local kind = require(KINDS[declared.kind])
  local self = { name = declared.name, declared = declared, kind = kind, config = config, context = context }
  return setmetatable(self, Plugin), nil
end

---@param path string
---@param client_settings client.Settings
---@return plugins.Plugin?, string?
function plugin.from_file(path, client_settings)
  local chunk, problem = loadfile(path, "t")
  if not chunk then
    return nil, problem
  end
  return from_chunk(chunk, client_settings)
end

--- One that is built in, and is run just as a file is.
---@param module string
---@param client_settings client.Settings
---@return plugins.Plugin?, string?
function plugin.from_module(module, client_settings)
  for _, search in ipairs(package.searchers) do
    local chunk = search(module)
    if type(chunk) == "function" then
      return from_chunk(chunk, client_settings)
    end
  end
  error("there is no module " .. module)
end

return plugin
