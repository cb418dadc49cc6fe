--- The answers that templates depend on. Each question is followed once, however many templates ask it.
local async = require("async")
local backoff = require("client.backoff")
local duration = require("util.duration")
local tables = require("util.tables")
local logger = require("log").named("client.template")

local watches = {}

local FILE_INTERVAL = 2 * duration.SECOND

---@class client.Watch
---@field name string
---@field value any nil until the first answer
---@field problem string? why there will be no answer
---@field package users table<function, client.TaskRunner> by how each is told of a change
---@field package follower async.Task?

---@alias client.Asker fun(index: integer, task: client.TaskRunner): any, integer|string|nil waits for a change; gives the value and its index, or nil and a problem

---@type table<string, client.Watch>
local active = {}

--- Asks on behalf of any of its users. The identity of one that has left meanwhile may have ended.
---@param watch client.Watch
---@param ask client.Asker
---@param index integer
---@return any value, integer|string|nil
local function answer(watch, ask, index)
  local user, task = next(watch.users)
  local value, detail = ask(index, assert(task))
  if value == nil and not watch.users[user] and next(watch.users) then
    return answer(watch, ask, index)
  end
  return value, detail
end

---@param watch client.Watch
---@param ask client.Asker
---@param attempts integer how often it may fail in a row; 0 for no limit
local function follow(watch, ask, attempts)
  local index, failures = 0, 0
  -- Its last user may leave just as an answer comes, and then its cancellation takes effect only at a wait.
  while next(watch.users) do
    local value, detail = answer(watch, ask, index)
    failures, index = value == nil and failures + 1 or 0, value ~= nil and detail --[[@as integer]] or 0
    local hopeless = attempts > 0 and failures == attempts
    if hopeless or value ~= nil and (watch.problem or not tables.deep_equal(value, watch.value)) then
      watch.value, watch.problem = value, hopeless and tostring(detail) or nil
      for notify in pairs(watch.users) do
        notify()
      end
    end
    if value == nil then
      logger:debug("a query failed", "query", watch.name, "error", detail)
      async.sleep(backoff(failures + 6))
    end
  end
end

--- Starts to use a watch. `notify` is called whenever its answer changes.
---@param name string
---@param task client.TaskRunner
---@param notify fun()
---@param ask client.Asker
---@param attempts integer
---@return client.Watch
function watches.join(name, task, notify, ask, attempts)
  local watch = active[name]
  if not watch then
    watch = { name = name, users = {} }
    active[name], watch.follower = watch, async.spawn(follow, watch, ask, attempts)
  end
  watch.users[notify] = task
  return watch
end

---@param watch client.Watch
---@param notify fun()
function watches.leave(watch, notify)
  watch.users[notify] = nil
  if not next(watch.users) and active[watch.name] == watch then
    watch.follower:cancel()
    active[watch.name] = nil
  end
end

--- Asks the servers with a blocking query and a task's identity. While none can be reached, the last answer stands.
---@param client client.Client
---@param method string
---@param request table
---@return client.Asker
function watches.query(client, method, request)
  local settings = client.settings.client.TemplateConfig
  return function(index, task)
    client.presence:wait_until_registered()
    local options = {
      MinQueryIndex = index,
      MaxQueryTime = settings.BlockQueryWaitTime,
      AllowStale = index > 0 and settings.MaxStale ~= 0,
      AuthToken = task:identity_token(),
    }
    local reply, problem = client:call(method, tables.merge(request, options))
    if reply and reply.LastContact > settings.MaxStale then
      return nil, "the answer is too stale"
    end
    return reply and (reply.Services or reply.Data or {}), reply and reply.Index or problem
  end
end

---@param read fun(): string?, string?
---@return client.Asker
function watches.poll(read)
  return function(index)
    if index > 0 then
      async.sleep(FILE_INTERVAL)
    end
    local content, problem = read()
    return content, content and 1 or problem
  end
end

return watches
