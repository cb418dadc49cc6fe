--- Runs a read: on a snapshot that is known to be current, and again after each change that it
--- depends on, until its index passes the one that the caller has.
local Db = require("server.db")
local async = require("async")
local duration = require("util.duration")
local errors = require("api.errors")
local sys = require("core.sys")

local DEFAULT_WAIT, LONGEST_WAIT = 5 * duration.MINUTE, 10 * duration.MINUTE

--- A read of more rows is a long one. It then gives way after each few.
local SHORT_ROWS, FEW_ROWS = 1000, 200

--- Raised in a handler whose read turns out to be long while too many others are.
local CROWDED = {}

---@class server.PacedDb: server.Db
---@field turn api.Turn

---@param db server.PacedDb
local function pace(db)
  db.allowance = FEW_ROWS
  if coroutine.isyieldable() then
    if not db.turn:try_long() then
      error(CROWDED)
    end
    async.give_way()
  end
end

---@param problem any
---@return any
local function trace(problem)
  return problem == CROWDED and problem or async.traceback(problem)
end

---@param server server.Server
---@param method api.Method
---@param request table
---@param watching boolean
---@param turn api.Turn?
---@return table? reply, any problem_or_watches, integer? status_or_index
local function once(server, method, request, watching, turn)
  local db <close> = Db.reading(server.replica:view(), server.settings, watching)
  local refusal = server.callers:check(db, method, request)
  if refusal then
    return nil, refusal
  end
  if turn then
    ---@cast db server.PacedDb
    db.allowance, db.on_spent, db.turn = SHORT_ROWS, pace, turn
  end
  local ok, reply, problem, status = xpcall(method.handler, trace, db, request)
  if reply == CROWDED then
    return nil, CROWDED
  elseif not ok then
    error(reply, 0)
  elseif not reply then
    return nil, problem, status
  end
  reply.Index = reply.Index and math.max(reply.Index, db:restored_at()) or db:last_change()
  return reply, watching and db:watched(), db.index
end

---@param server server.Server
---@param method api.Method
---@param request table
---@param ctx api.Context
---@return table? reply, string? problem, integer? status
return function(server, method, request, ctx)
  local stream, turn, deadline = ctx.stream, ctx.turn, nil
  if request.MinQueryIndex > 0 then
    local wait = request.MaxQueryTime > 0 and math.min(request.MaxQueryTime, LONGEST_WAIT) or DEFAULT_WAIT
    -- The jitter keeps callers that began together from all coming back together.
    deadline = sys.steady() + wait + math.random(0, wait // 16)
  end
  while true do
    if not request.AllowStale and not server:catch_up() then
      return nil, errors.NO_LEADER
    end
    local reply, watches, index = once(server, method, request, deadline ~= nil, turn)
    local left = reply and deadline and reply.Index <= request.MinQueryIndex and deadline - sys.steady() or 0
    if watches == CROWDED then
      assert(turn):await_long()
    elseif not reply then
      return nil, watches, index
    elseif left <= 0 or stream and stream.ended then
      reply.KnownLeader, reply.LastContact = server:contact()
      local problem = method.finish and method.finish(reply, server)
      return not problem and reply or nil, problem
    elseif turn then
      turn:end_long()
      reply = nil -- luacheck: ignore 311 (it is not held through the wait)
      server:await_change(watches, index --[[@as integer]], left, stream)
      async.give_way()
    else
      server:await_change(watches, index --[[@as integer]], left, stream)
    end
  end
end
