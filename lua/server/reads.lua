--- Runs a read: on a snapshot that is known to be current, and again after each change that it
--- depends on, until its index passes the one that the caller has.
local Db = require("server.db")
local duration = require("util.duration")
local errors = require("api.errors")
local sys = require("core.sys")

local DEFAULT_WAIT, LONGEST_WAIT = 5 * duration.MINUTE, 10 * duration.MINUTE

---@param server server.Server
---@param method api.Method
---@param request table
---@param watching boolean
---@return table? reply, any problem_or_watches, integer? status_or_index
local function once(server, method, request, watching)
  local db <close> = Db.reading(server.replica:view(), server.settings, watching)
  local refusal = server.callers:check(db, method, request)
  if refusal then
    return nil, refusal
  end
  local reply, problem, status = method.handler(db, request)
  if not reply then
    return nil, problem, status
  end
  reply.Index = reply.Index and math.max(reply.Index, db:restored_at()) or db:last_change()
  return reply, watching and db:watched(), db.index
end

---@param server server.Server
---@param method api.Method
---@param request table
---@param stream net.Stream?
---@return table? reply, string? problem, integer? status
return function(server, method, request, stream)
  local deadline
  if request.MinQueryIndex > 0 then
    local wait = request.MaxQueryTime > 0 and math.min(request.MaxQueryTime, LONGEST_WAIT) or DEFAULT_WAIT
    -- The jitter keeps callers that began together from all coming back together.
    deadline = sys.steady() + wait + math.random(0, wait // 16)
  end
  while true do
    if not request.AllowStale and not server:catch_up() then
      return nil, errors.NO_LEADER
    end
    local reply, watches, index = once(server, method, request, deadline ~= nil)
    if not reply then
      return nil, watches, index
    end
    local left = deadline and reply.Index <= request.MinQueryIndex and deadline - sys.steady() or 0
    if left <= 0 or stream and stream.ended then
      reply.KnownLeader, reply.LastContact = server:contact()
      local problem = method.finish and method.finish(reply, server)
      return not problem and reply or nil, problem
    end
    server:await_change(watches, index --[[@as integer]], left, stream)
  end
end
