--- What `job why` says of moves and rolling restarts.
local keys = require("server.state.keys")
local quote = require("drover.location").quote
local tables = require("util.tables")

local MOST_DETAILS = 5
local CAUSES =
  { drain = "a drain", ["job-rebalance"] = "a rebalance", ["node-rebalance"] = "a rebalance of nodes" }

--- Those that hold the others up come first.
---@param rows table[] moves or turns
---@param is_ahead fun(row: table): boolean
---@return string[]
local function details_of(rows, is_ahead)
  local ordered = tables.filter(rows, is_ahead)
  tables.extend(
    ordered,
    tables.filter(rows, function(row)
      return not is_ahead(row)
    end)
  )
  local details = {}
  for position = 1, math.min(#ordered, MOST_DETAILS) do
    local row = ordered[position]
    details[position] = ("%s (%s): %s."):format(row.Name, row.AllocID:sub(1, 8), row.StatusDescription)
  end
  details[#details + 1] = #ordered > MOST_DETAILS and ("And %d more."):format(#ordered - MOST_DETAILS) or nil
  return details
end

---@param rows table[]
---@param group table
---@return table[]
local function of_group(rows, group)
  return tables.filter(rows, function(row)
    return row.TaskGroup == group.Name
  end)
end

---@param moves table[] the group's open ones
---@param group table
---@return table WhyReason
local function of_moves(moves, group)
  local copies = require("policies.why.copies").count(#moves)
  return {
    Kind = "move",
    Group = group.Name,
    Message = ("Group %s has %s to move for %s; each runs until its replacement is healthy."):format(
      quote(group.Name),
      copies,
      CAUSES[moves[1].Cause]
    ),
    Details = details_of(moves, function(move)
      return not move.StatusDescription:find("its turn", 1, true)
    end),
  }
end

---@param turns table[] the group's
---@param group table
---@return table WhyReason
local function of_turns(turns, group)
  local waiting, stuck = 0, 0
  for _, turn in ipairs(turns) do
    waiting = waiting + (turn.Status == "waiting" and 1 or 0)
    stuck = stuck + (turn.Holding and turn.Status ~= "restarting" and 1 or 0)
  end
  local paused = group.Update and stuck >= math.max(group.Update.MaxParallel, 1)
  local message = paused
      and "The rolling restart of group %s is paused, with %d waiting; `drover job rolling-restarts -resume` goes on."
    or "Group %s is in a rolling restart for a changed template, with %d waiting."
  return {
    Kind = "rolling-restart",
    Group = group.Name,
    Message = message:format(quote(group.Name), waiting),
    Details = details_of(turns, function(turn)
      return turn.Status ~= "waiting"
    end),
  }
end

---@param db server.Db
---@param case server.WhyCase
---@param say fun(reason: table)
return function(db, case, say)
  local job = case.job
  local moves = case.moves and require("server.state.moves").open(db, job.Namespace, job.ID) or {}
  local turns = db:has_any(keys.restart_turns(job.Namespace, job.ID))
      and require("server.state.restart_turns").of_job(db, job.Namespace, job.ID)
    or {}
  for _, group in ipairs(job.TaskGroups) do
    local moving, restarting = of_group(moves, group), of_group(turns, group)
    if moving[1] then
      say(of_moves(moving, group))
    end
    if restarting[1] then
      say(of_turns(restarting, group))
    end
  end
end
