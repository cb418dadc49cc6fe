--- Reading and writing the state, from any thread of a server.
local Db = require("server.db")
local async = require("async")
local codec = require("core.codec")
local loop = require("core.loop")
local scripts = require("server.state.scripts")
local writes = require("server.writes")

local PAGE = 500

---@class server.Access
---@field roster state.Roster? the scripts, kept current while it leads
---@field replica core.Replica
---@field config table the AgentConfig; on a thread of `api.aside`, only its Consuls
---@field settings server.Settings
local Access = {}
Access.__index = Access

--- Calls `reader(db, ...)` on a snapshot of this server's own copy. It may not wait.
---@param reader function
---@param ... any
---@return any ...
function Access:look(reader, ...)
  local db <close> = Db.reading(self.replica:view(), self.settings)
  return reader(db, ...)
end

--- Waits until a write after `index` touches one of the prefixes, the time is up, or the stream ends.
---@param prefixes string[]
---@param index integer
---@param patience integer?
---@param stream net.Stream?
function Access:await_change(prefixes, index, patience, stream)
  async.await(function(wake)
    local watch, timer = self.replica:watch(prefixes, index, wake), patience and loop.timer(patience, wake)
    if stream then
      stream.on_end = wake
    end
    return function()
      watch:close()
      if timer then
        timer:close()
      end
      if stream then
        stream.on_end = nil
      end
    end
  end)
end

--- For each hook, the scripts that have it and cover a namespace.
---@param namespace string
---@return table<string, table[]>
function Access:scripts(namespace)
  return scripts.covering(self.roster or self:look(scripts.roster), namespace)
end

--- The scripts that have a say in a namespace's jobs, if any have.
---@param namespace string
---@param operation string
---@return scripting.Judges?
function Access:judges(namespace, operation)
  local by_hook = self:scripts(namespace)
  return (by_hook.admit_job or by_hook.validate_job)
    and require("scripting.judging").new(by_hook, operation, require("server.scripts"), self)
end

--- Visits a table a page at a time, and lets other tasks run in between. Each page is of a snapshot of its own.
---@param prefix string
---@param visit fun(packed: string, db: server.Db)
function Access:each_row(prefix, visit)
  local from
  repeat
    from = self:look(function(db)
      local found, rows = db:scan(prefix, from, PAGE)
      for _, packed in ipairs(rows) do
        visit(packed, db)
      end
      return found[PAGE] and found[PAGE] .. "\0"
    end)
    async.pause()
  until not from
end

--- Waits until a snapshot opened now is linearizable.
---@return boolean current false if this server does not lead
function Access:catch_up()
  local replica = self.replica
  return replica:read_barrier()
    or async.await(function(wake)
      if replica:read_barrier(wake) then
        wake(true)
      end
    end)
end

--- Makes a write on this server, which must lead. The reply is fit to pass on, but not to read.
---@param name string
---@param request table
---@return any reply, string? problem, integer? status
function Access:write(name, request)
  local packed, index, status = writes.submit(self.replica, name, request)
  if not packed then
    return nil, index, status
  end
  return codec.raw(packed, { Index = index })
end

--- As `write`, for a caller's request, which its method may vet first.
---@param method api.Method
---@param request table
---@return any reply, string? problem, integer? status
function Access:vet_and_write(method, request)
  if method.vet then
    local problem, status = method.vet(request, self)
    if problem then
      return nil, problem, status
    end
  end
  return self:write(method.name, request)
end

---@param name string
---@param request table
---@return table? reply, string? problem, integer? status
function Access:write_and_read(name, request)
  return writes.submit_and_read(self.replica, name, request)
end

return Access
