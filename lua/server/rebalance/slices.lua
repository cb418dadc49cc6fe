--- Runs a trial on the writer a slice at a time, so that other writes go on in between. Each slice is a write
--- that is undone, so all that is kept is in this module, and a trial ends with its leader.
local Trial = require("server.rebalance.trial")
local duration = require("util.duration")

--- A trial whose caller has gone is dropped when another starts.
local ABANDONED = duration.MINUTE

---@type table<string, { trial: rebalance.Trial, course: thread, touched: integer }?> by their tickets
local paused = {}

---@param db server.Db
---@param request table
local function start(db, request)
  for ticket, other in pairs(paused) do
    paused[ticket] = other.touched + ABANDONED > db.now and other or nil
  end
  local trial = Trial.new(db, request)
  local plan = require(request.JobID ~= "" and "server.rebalance.spreading" or "server.rebalance.freeing")
  local course = coroutine.create(function()
    return plan(trial, request)
  end)
  paused[request.Ticket] = { trial = trial, course = course, touched = db.now }
end

---@param db server.Db
---@param request table of Move.Rehearse
---@return table? reply, string? problem, integer? status
return function(db, request)
  if not request.Continue then
    start(db, request)
  end
  local entry = paused[request.Ticket]
  if not entry then
    return nil, "the planning of the rebalance was interrupted; try again", 409
  end
  paused[request.Ticket] = nil
  entry.trial:take_up(db)
  local ok, result, problem, status = coroutine.resume(entry.course)
  if not ok then
    error(debug.traceback(entry.course, tostring(result)), 0)
  elseif coroutine.status(entry.course) == "dead" then
    return result, problem, status
  end
  paused[request.Ticket], entry.touched = entry, db.now
  return { Unfinished = true }
end
