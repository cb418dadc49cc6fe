--- Moves with no dip, and the rebalances that make them.
local format = require("cmd.lib.format")
local sys = require("core.sys")
local tables = require("util.tables")

local moves = {}

local OPEN = tables.set({ "waiting", "starting" })

---@param cli cmd.Session
---@param list table[]
---@param planned boolean? they have no history yet
---@return string
function moves.table(cli, list, planned)
  return format.table(list, {
    cli:id_column("Alloc ID", "AllocID"),
    { "Name", "Name" },
    not planned and { "Cause", "Cause" },
    { "From", "FromNodeName" },
    { "To", "ToNodeName" },
    not planned and { "Status", "Status" },
    not planned and { "Description", "StatusDescription" },
  })
end

--- Prints each move that has changed since `seen` was last given.
---@param cli cmd.Session
---@param list table[]
---@param seen table<string, integer> the ModifyIndex of each, by its allocation
function moves.tell(cli, list, seen)
  for _, move in ipairs(list) do
    if seen[move.AllocID] ~= move.ModifyIndex then
      seen[move.AllocID] = move.ModifyIndex
      local route = move.ReplacementID ~= "" and (" to %s"):format(move.ToNodeName) or ""
      local detail = move.StatusDescription ~= "" and ": " .. move.StatusDescription or ""
      cli:say(
        '%s: Move of "%s" (%s)%s is %s%s',
        format.time(sys.now()),
        move.AllocID,
        move.Name,
        route,
        move.Status,
        detail
      )
    end
  end
end

--- Follows moves until they have ended.
---@param cli cmd.Session
---@param begun table[]
---@param request table for Move.List
---@return integer status
local function follow(cli, begun, request)
  local seen = {}
  for _, move in ipairs(begun) do
    seen[move.AllocID] = move.ModifyIndex
  end
  while true do
    local list, meta = cli:must("Error monitoring moves", cli.client.Move.List(request))
    local open, complete = 0, 0
    list = tables.filter(list, function(move)
      return seen[move.AllocID] ~= nil
    end)
    moves.tell(cli, list, seen)
    for _, move in ipairs(list) do
      open, complete =
        open + (OPEN[move.Status] and 1 or 0), complete + (move.Status == "complete" and 1 or 0)
    end
    if open == 0 then
      cli:say("%d of %d moves are complete", complete, #list)
      return complete == #list and 0 or 2
    end
    request.MinQueryIndex = meta.Index
  end
end

--- Shows a rebalance and, unless it is a dry run or detached, follows it.
---@param cli cmd.Session
---@param result table a Rebalance
---@param request table for Move.List
---@return integer? status
function moves.rebalance(cli, result, request)
  if cli:formatted("Rebalance", result) then
    return nil
  end
  local list, obstacles = result.Moves or {}, result.Obstacles or {}
  cli:say("%s", list[1] and moves.table(cli, list, true) or "Nothing to move")
  if obstacles[1] then
    cli:section(
      "Left as they are",
      format.table(obstacles, {
        obstacles[1].NodeID ~= "" and { "Node", "NodeName" },
        { "Job", "JobID" },
        { "Group", "TaskGroup" },
        { "Reason", "Reason" },
      })
    )
  end
  if result.Truncated then
    cli:say("\nIt stopped at a limit, so another run may find more.")
  end
  local readable = tables.filter(list, function(move)
    return move.AllocID ~= ""
  end)
  if list[1] and cli.options.dry_run then
    return cli:say("\nThis was a dry run: nothing has moved.")
  elseif cli.options.detach then
    return nil
  elseif #readable < #list then
    cli:say("\nThe moves of jobs that you may not read have begun, and are not followed.")
  end
  if readable[1] then
    cli:say("")
    return follow(cli, readable, request)
  end
end

return moves
