--- One `template` block of one task: renders it, and knows what it depends on.
local async = require("async")
local duration = require("util.duration")
local functions_for = require("client.templates.functions")
local paths = require("client.paths")
local sys = require("core.sys")
local template = require("template")
local watches = require("client.templates.watches")

--- A template shares the agent's loop, so it gives way often, and is given up after this many steps.
local TURN, MOST_STEPS = 2 * duration.MILLISECOND, 2000000

---@class client.Renderer
---@field block table the Template
---@field content string? as last rendered
---@field missing table the names of the answers that it waits for, as a list and as a set
---@field first_change integer? when something that it used first changed since it was rendered
---@field last_change integer
---@field package task client.TaskRunner
---@field package used table<string, client.Watch>
---@field package notify fun()
local Renderer = {}
Renderer.__index = Renderer

---@param task client.TaskRunner
---@param block table
---@param changed async.Signal
---@return client.Renderer
function Renderer.new(task, block, changed)
  local self = setmetatable({ task = task, block = block, used = {}, missing = {} }, Renderer)
  function self.notify()
    self.last_change = sys.steady()
    self.first_change = self.first_change or self.last_change
    changed:notify()
  end
  return self
end

function Renderer:release()
  for _, watch in pairs(self.used) do
    watches.leave(watch, self.notify)
  end
  self.used = {}
end

--- When a burst of changes will have settled; nil if nothing has changed.
---@return integer?
function Renderer:due()
  local settings = self.task.owner.client.settings.client.TemplateConfig
  local own, usual, bounds = self.block.Wait, settings.Wait or {}, settings.WaitBounds or {}
  local least, most = (own or usual).Min or usual.Min or 0, (own or usual).Max or (4 * duration.MINUTE)
  if own then
    least, most = math.max(least, bounds.Min or 0), math.min(most, bounds.Max or most)
  end
  return self.first_change and math.min(self.last_change + least, self.first_change + math.max(least, most))
end

---@param used table<string, client.Watch>
---@return string? content, string? problem
function Renderer:execute(used)
  local block, task, steps, turn_began = self.block, self.task, 0, sys.steady()
  local source, problem = block.EmbeddedTmpl, nil
  if block.SourcePath ~= "" then
    local anywhere = task.owner.client.settings.client.TemplateConfig.DisableSandbox
    source, problem = paths.reader(task, paths.expand(task, block.SourcePath), anywhere)()
  end
  local rendering = { task = task, env = task:environment(false, true) }
  function rendering.await(name)
    self.missing[#self.missing + 1] = not self.missing[name] and name or nil
    self.missing[name] = true
  end
  function rendering.depend(name, ask, attempts, owner)
    owner = type(owner) == "table" and owner.owner.id .. "/" .. owner.name or owner
    local key = owner and ("%s of %s"):format(name, owner) or name
    local watch = used[key] or watches.join(key, self.task, self.notify, ask, attempts)
    used[key], self.used[key] = watch, watch
    if watch.value == nil and not watch.problem then
      rendering.await(name)
    end
    return watch.problem and error(watch.problem, 0) or watch.value
  end
  if source then
    rendering.parsed, problem = template.parse(source, {
      name = block.DestPath,
      left = block.LeftDelim ~= "" and block.LeftDelim or nil,
      right = block.RightDelim ~= "" and block.RightDelim or nil,
      strict = block.ErrMissingKey,
      functions = functions_for(rendering),
      step = function()
        steps = steps + 1
        if sys.steady() - turn_began > TURN then
          async.pause()
          turn_began = sys.steady()
        end
        return steps > MOST_STEPS and ("it takes more than %d steps"):format(MOST_STEPS) or nil
      end,
    })
  end
  if not rendering.parsed then
    return nil, problem
  end
  return template.render(rendering.parsed, {})
end

--- Renders the template and writes its file, unless an answer is still missing.
---@return boolean? changed whether the file is now other than it was; nil if it must wait
---@return string? problem
function Renderer:render()
  local used, block = {}, self.block
  self.missing, self.first_change = {}, nil
  local content, problem = self:execute(used)
  for name, watch in pairs(self.used) do
    if not used[name] then
      watches.leave(watch, self.notify)
    end
  end
  self.used = used
  if self.missing[1] or not content then
    return nil, not self.missing[1] and problem or nil -- an error may be due to what is missing
  end

  local path = paths.expand(self.task, block.DestPath)
  self.content = content
  if paths.reader(self.task, path)() == content then
    return false
  end
  local mode = tonumber(block.Perms ~= "" and block.Perms or "644", 8)
  return paths.write(self.task, path, content, { mode = mode, uid = block.Uid, gid = block.Gid })
end

return Renderer
