--- The prelude, which runs inside each sandbox: it builds the script's globals and its `ctx`, and calls its
--- hooks. `scripting.sandbox` is the other end, and trusts nothing that comes from here.
local ask_host, wait, first_parameter

--- This file's own `require` cannot reach beyond the sandbox either.
local loaded = {}

---@param ok boolean
---@param ... any
---@return any ...
local function passed(ok, ...)
  if not ok then
    error((...), 2) -- every caller is a tail call, so this is the script's line
  end
  return ...
end

---@param name string
---@param description string|table bytecode, or the members of a library that runs outside
---@param env table
---@return any
local function open_module(name, description, env)
  if type(description) == "string" then
    return assert(load(description, name, "b", env))()
  end
  for _, member in ipairs(description.functions) do
    description.values[member] = function(...)
      return passed(ask_host("library", name, member, ...))
    end
  end
  return description.values
end

---@param ctx any
---@param format any
---@param ... any
---@return string
local function text_of(ctx, format, ...)
  if type(ctx) ~= "table" then
    error("write ctx:method(...) with a colon", 3)
  elseif type(format) ~= "string" then
    error(("a message must be a string, not %s"):format(type(format)), 3)
  elseif select("#", ...) == 0 then
    return format
  end
  local ok, text = pcall(string.format, format, ...)
  return ok and text or error(text, 3)
end

---@param names string
---@return table
local function environment(names)
  local env = {}
  for name in names:gmatch("%S+") do
    env[name] = _G[name]
  end
  rawset(string, "dump", nil)
  function env.print(...)
    local words = table.pack(...)
    for position = 1, words.n do
      words[position] = tostring(words[position])
    end
    ask_host("log", table.concat(words, " "))
  end
  -- A finalizer would run outside any budget, and weak keys can make collecting take quadratic time.
  function env.setmetatable(value, metatable)
    if type(metatable) == "table" and (rawget(metatable, "__gc") ~= nil or rawget(metatable, "__mode")) then
      error("a script cannot use __gc or __mode", 2)
    end
    return setmetatable(value, metatable)
  end
  function env.require(name)
    if not loaded[name] then
      local found, description = ask_host("module", name)
      loaded[name] = found and open_module(name, description, env) or error(description, 2)
    end
    return loaded[name]
  end
  return setmetatable(env, {
    __index = function(_, name)
      error(("%s is not a variable that a script has"):format(name), 2)
    end,
    __newindex = function(_, name)
      error(("a script cannot set the global %s; declare it with `local`"):format(name), 2)
    end,
  })
end

local config, relink
local errors, warnings = {}, {}
local hooks, nodes, metatables, methods = {}, {}, {}, {}

function methods.reject(...)
  errors[#errors + 1] = text_of(...)
end

function methods.warn(...)
  warnings[#warnings + 1] = text_of(...)
end

function methods.log(...)
  ask_host("log", text_of(...))
end

function methods.effect(_, alloc)
  return passed(ask_host("effect", type(alloc) == "table" and alloc.ID))
end

function methods.http(_, request)
  return passed(wait("http", request))
end

function methods.call(_, name, request)
  return passed(wait("call", name, request))
end

--- A member that the hook does not have is an error, and not nil.
---@param hook string
---@param members string[]
---@return table
local function metatable_for(hook, members)
  local own = {}
  for _, name in ipairs(members) do
    own[name] = true
  end
  return {
    __index = function(_, name)
      if not own[name] then
        error(("%s has no ctx.%s"):format(hook, name), 2)
      end
      return methods[name]
    end,
  }
end

---@param hook string
---@param result any
local function expect_nothing(hook, result)
  if result ~= nil then
    local advice = hook == "admit_job" and "; it changes the job in place"
      or type(result) == "boolean" and hook:sub(1, 3) ~= "on_" and "; it says no with ctx:reject"
      or ""
    wait("malformed", ("%s must return nothing, not a %s%s"):format(hook, type(result), advice))
  end
end

--- How the hooks that are not simply called once are run. Each gives the value for the host.
---@type table<string, fun(hook: function, subject: any, ctx: table): any>
local drivers = {}

function drivers.admit_job(hook, job, ctx)
  expect_nothing("admit_job", hook(job, ctx))
  return job
end

---@param round { pool: string, without: table<string, true> }
---@return fun(): string?, table?
local function candidates(round)
  local id, node
  return function()
    repeat
      id, node = next(nodes, id)
    until not id or (round.pool == "all" or node.NodePool == round.pool) and not round.without[id]
    return id, node
  end
end

function drivers.filter_node(hook, round, ctx)
  local reasons = {}
  ctx.group = ctx.job.TaskGroups[1]
  for id, node in candidates(round) do
    expect_nothing("filter_node", hook(node, ctx))
    if errors[1] then
      reasons[id], errors = errors[1], {}
    end
  end
  return reasons
end

function drivers.score_node(hook, round, ctx)
  local scores = {}
  ctx.group = ctx.job.TaskGroups[1]
  for id, node in candidates(round) do
    local score = hook(node, ctx)
    if score ~= 0 then
      scores[id] = score
    end
  end
  return scores
end

function drivers.reconcile(hook, situation, ctx)
  local allocs = {}
  for _, alloc in ipairs(situation.allocations) do
    allocs[alloc.ID] = alloc
  end
  relink = relink or assert(load(passed(ask_host("relink")), "relink", "b"))()
  ctx.proposal = relink(ctx.proposal, function(id)
    return allocs[id]
  end)
  local outcome = hook(situation, ctx)
  if type(outcome) ~= "table" then
    return outcome
  end
  return relink(outcome, function(alloc)
    return type(alloc) == "table" and alloc.ID or alloc
  end)
end

--- Every setting has a value, so a missing one is misspelt.
local SETTINGS = {
  __index = function(_, name)
    error(("the script declares no setting %q"):format(name), 2)
  end,
}

local operations = {}

--- Runs the script's text, and returns what it declares, with the type of each hook in its place.
---@param chunk_name string
---@param source string
---@param globals string
---@param members table<string, string[]> of each hook's context
---@param settings table?
---@return table declared
---@return table<string, string> subjects what each hook calls its subject, where nothing else here reads that
function operations.load(chunk_name, source, globals, members, settings)
  local chunk, problem = load(source, "=" .. chunk_name, "t", environment(globals))
  local script = (chunk or error(problem, 0))()
  config = setmetatable(settings or {}, SETTINGS)
  if type(script) ~= "table" or type(script.hooks) ~= "table" then
    error("a script must return a table with a name, an api and hooks", 0)
  end
  local declared, subjects = { hooks = {} }, {}
  for key, value in pairs(script) do
    declared[key] = declared[key] or value
  end
  for name, hook in pairs(script.hooks) do
    declared.hooks[name], metatables[name] = type(hook), metatable_for(name, members[name] or {})
    hooks[name], subjects[name] = hook, not drivers[name] and first_parameter(hook) or nil
  end
  return declared, subjects
end

---@param changes table<string, table|false>
function operations.nodes(changes)
  for id, node in pairs(changes) do
    nodes[id] = node or nil
  end
end

---@param name string
---@param ctx table
---@param subject any
---@return string[]? errors, string[]? warnings, any value
function operations.run(name, ctx, subject)
  local hook, value = hooks[name], nil
  errors, warnings, ctx.config = errors[1] and {} or errors, warnings[1] and {} or warnings, config
  setmetatable(ctx, metatables[name])
  if drivers[name] then
    value = drivers[name](hook, subject, ctx)
  else
    expect_nothing(name, hook(subject, ctx))
  end
  return errors[1] and errors, warnings[1] and warnings, value
end

---@param ask function
---@param suspend function
---@param name_parameter function
---@return function entry
return function(ask, suspend, name_parameter)
  ask_host, wait, first_parameter = ask, suspend, name_parameter
  return function(operation, ...)
    return operations[operation](...)
  end
end
