--- A task's templates: rendered before it starts, and again when what they use changes.
local Renderer = require("client.templates.renderer")
local async = require("async")
local drivers = require("drivers")
local duration = require("util.duration")
local env_file = require("client.templates.env_file")
local events = require("client.events")
local paths = require("client.paths")
local sys = require("core.sys")
local tables = require("util.tables")

--- A wait this short is not worth an event.
local QUIET_WAIT = 3 * duration.SECOND

--- Open while it is in use: closing it lets go of its watches.
---@class client.Templates
---@field task client.TaskRunner
---@field renderers client.Renderer[]
---@field changed async.Signal
local Templates = {}
Templates.__index = Templates

---@param task client.TaskRunner
---@return client.Templates
local function open(task)
  local self = setmetatable({ task = task, changed = async.signal() }, Templates)
  self.renderers = tables.map(task.definition.Templates, function(block)
    return Renderer.new(task, block, self.changed)
  end)
  return self
end

function Templates:__close()
  for _, renderer in ipairs(self.renderers) do
    renderer:release()
  end
end

--- Reads the files of the templates with `env = true` into the task's environment.
---@param task client.TaskRunner
---@return string? problem
local function load_environment(task)
  local added = {}
  for _, block in ipairs(task.definition.Templates) do
    local env, problem
    if block.Envvars then
      local content
      content, problem = paths.reader(task, paths.expand(task, block.DestPath))()
      if content then
        env, problem = env_file(content)
      end
    end
    if problem then
      return ("cannot read the environment from %q: %s"):format(block.DestPath, problem)
    end
    added = tables.merge(added, env)
  end
  task.added_env = added
end

--- Renders each template, waiting for the answers that it needs.
---@param renderers client.Renderer[]
---@return client.Renderer[]? changed, string? problem
function Templates:render(renderers)
  local changed = {}
  ---@type integer?
  local tell_at = sys.steady() + QUIET_WAIT
  for _, renderer in ipairs(renderers) do
    local differs, problem = renderer:render()
    while differs == nil and not problem do
      if tell_at and tell_at <= sys.steady() then
        tell_at = nil
        self.task:emit(events.template("Missing: " .. table.concat(renderer.missing, ", ")))
      end
      if renderer.first_change or self.changed:wait(tell_at and math.max(tell_at - sys.steady(), 0)) then
        differs, problem = renderer:render()
      end
    end
    if problem then
      return nil, problem
    end
    changed[#changed + 1] = differs and renderer or nil
  end
  local problem = load_environment(self.task)
  return not problem and changed or nil, problem
end

---@param task client.TaskRunner
---@param script table a ChangeScript
local function run_script(task, script)
  local args, handle = tables.extend({ script.Command }, script.Args), task.handle
  local in_time, code, problem = async.timeout(script.Timeout, function()
    if not handle or not handle.exec then
      return nil, handle and "the driver cannot run commands" or "the task is not running"
    end
    local session <close>, failure = task:exec(args, false)
    if session then
      session:close_input()
    end
    return session and session:run(function() end), failure
  end)
  local outcome = not in_time and "it timed out"
    or problem
    or code ~= 0 and ("its exit code was %d"):format(code)
  task:emit(events.script(table.concat(args, " "), outcome or nil))
  if outcome and script.FailOnError then
    task:fail(events.template_failed("its change_script failed"))
  end
end

--- The run that has been given its files and environment, and may still be waiting for its driver.
---@type table<client.TaskRunner, integer>
local starting = setmetatable({}, { __mode = "k" })

--- Does what the changed templates ask for. A restart makes the rest needless, unless it must wait.
---@param task client.TaskRunner
---@param changed client.Renderer[]
local function react(task, changed)
  local blocks, splay, signalled = {}, 0, {}
  for _, renderer in ipairs(changed) do
    if renderer.block.ChangeMode ~= "noop" then
      blocks[#blocks + 1], splay = renderer.block, math.max(splay, renderer.block.Splay)
    end
  end
  local run = task.progress.Run
  if not task.handle and starting[task] ~= run then
    return -- its next run starts with the new files
  end
  if task.owner.group.RollingRestart and tables.find(blocks, "ChangeMode", "restart") then
    require("client.templates.rolling").request(task)
    blocks = tables.filter(blocks, function(block)
      return block.ChangeMode ~= "restart"
    end)
  end
  async.sleep(blocks[1] and math.random(0, splay) or 0)
  if not task:await_run(run) then
    return
  elseif tables.find(blocks, "ChangeMode", "restart") then
    return task:restart(events.TEMPLATE_CHANGED)
  end
  for _, block in ipairs(blocks) do
    local name = block.ChangeSignal:upper()
    if block.ChangeMode == "script" then
      run_script(task, block.ChangeScript)
    elseif task.handle and not signalled[name] then
      signalled[name] = true
      task:emit(events.signaling(name))
      task.handle:signal(drivers.signals[name] or 0)
    end
  end
end

--- The templates whose changes have settled; or else how long it is until some may have.
---@param renderers client.Renderer[]
---@return client.Renderer[] due, integer? wait
local function settled(renderers)
  local due, wait, now = {}, nil, sys.steady()
  for _, renderer in ipairs(renderers) do
    local at = renderer:due()
    due[#due + 1] = at and at <= now and renderer or nil
    wait = at and math.min(wait or math.maxinteger, at - now) or wait
  end
  return due, wait
end

--- What `prepare` rendered, with its watches, for `attend` to go on from.
---@type table<client.TaskRunner, client.Templates>
local prepared = setmetatable({}, { __mode = "k" })

---@param task client.TaskRunner
---@return table? failure
local function prepare(task)
  local again = (task.definition.RestartPolicy or {}).RenderTemplates
  local outdated = prepared[task] and task.outdated_templates
  task.outdated_templates = nil
  if prepared[task] and not again and not outdated then
    starting[task] = task.progress.Run
    local problem = load_environment(task)
    return problem and events.template_failed(problem)
  end
  local templates = open(task)
  local changed, problem
  local _ <close> = async.defer(function()
    if prepared[task] or not changed then
      templates:__close()
    else
      prepared[task] = templates
    end
  end)
  changed, problem = templates:render(tables.filter(templates.renderers, function(renderer)
    return again or not (outdated and renderer.block.Once)
  end))
  starting[task] = task.progress.Run
  return problem and events.template_failed(problem)
end

--- After a restart of the agent, it first finds what has changed meanwhile.
---@param task client.TaskRunner
local function attend(task)
  local restored = not prepared[task]
  local templates = prepared[task] or open(task)
  local following = tables.filter(templates.renderers, function(renderer)
    return not renderer.block.Once or renderer:release()
  end)
  prepared[task] = templates
  load_environment(task)
  if task.owner.state.Turn or task.progress.OutdatedRun then
    require("client.templates.rolling").resume(task.owner)
  end
  local due = restored and following or {}
  while true do
    if due[1] then
      local changed, problem = templates:render(due)
      if not changed then
        return task:fail(events.template_failed(tostring(problem)))
      end
      react(task, changed)
    end
    local wait
    due, wait = settled(following)
    if not due[1] then
      templates.changed:wait(wait)
    end
  end
end

---@type client.TaskStep
return {
  prepare = prepare,
  attend = attend,
  release = function(task)
    local _ <close> = prepared[task]
    prepared[task] = nil
  end,
}
