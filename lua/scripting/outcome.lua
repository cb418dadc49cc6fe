--- Checks a script's outcome, so that the writer is asked only for what it can account for.
local relink = require("scripting.relink")
local results = require("scripting.results")
local schema = require("schema")
local tables = require("util.tables")
require("schema.plan")

local MOST_PLACEMENTS, MOST_TEXT = 100000, 512
local MOST_IN_GANG = require("policies.validate.order").MOST_IN_GANG

schema.record("ScriptPlacement", {
  { "group", "string" },
  { "name", "string" },
  { "canary", "bool" },
  { "node", "string" },
  { "previous", "string" },
  { "stop_previous", "string" },
  { "beside", "bool" },
  { "as_previous", "bool" },
  { "tracker", "?RescheduleTracker" },
  { "probe", "bool" },
})
schema.record("ScriptStop", { { "alloc", "string" }, { "reason", "string" }, { "lost", "bool" } })
schema.record("ScriptDelay", { { "alloc", "string" }, { "at", "int" } })
schema.record("ScriptContact", { { "alloc", "string" }, { "known", "bool" }, { "expires", "int" } })
schema.record("ScriptMove", { { "alloc", "string" }, { "reason", "string" }, { "refused", "bool" } })
schema.record("ScriptDeployment", {
  { "Status", "string" },
  { "StatusDescription", "string" },
  { "TaskGroups", "map[DeploymentState]" },
})
schema.record("ScriptDeploymentStatus", { { "Status", "string" }, { "Description", "string" } })
schema.record("ScriptOutcome", {
  { "place", "[]ScriptPlacement" },
  { "update", "[]string" },
  { "stop", "[]ScriptStop" },
  { "delay", "[]ScriptDelay" },
  { "contact", "[]ScriptContact" },
  { "moves", "[]ScriptMove" },
  { "counts", "map[DesiredUpdates]" },
  { "new_deployment", "?ScriptDeployment" },
  { "deployment_status", "?ScriptDeploymentStatus" },
  { "deploying", "bool" },
  { "waiting", "string" },
  { "gang", "bool" },
})

local ACTIVE = tables.set({ "running", "paused" })
local ENDED = tables.set({ "successful", "failed", "cancelled" })

---@class scripting.Review
---@field situation drover.Situation
---@field effect fun(alloc: table): string
---@field groups table<string, true>
---@field named table<string, table<table, true>> the allocations of each list so far

---@param alloc table
---@return boolean
local function is_running(alloc)
  return alloc.DesiredStatus == "run" and (alloc.ClientStatus == "pending" or alloc.ClientStatus == "running")
end

---@param text string?
---@return boolean
local function is_short(text)
  return text ~= nil and text ~= "" and #text <= MOST_TEXT
end

---@param alloc table
---@param review scripting.Review
---@return string|false problem unless it has a move that waits to start
local function unstarted(alloc, review)
  local move = (review.situation.moves or {})[alloc.ID]
  return not (move and move.Status == "waiting") and "names an allocation that is not waiting to move"
end

--- Each says what is wrong with an entry of its list. They run in this order.
---@type { [1]: string, [2]: fun(entry: table, review: scripting.Review): string|false|nil }[]
local RULES = {
  {
    "stop",
    function(entry)
      return not is_short(entry.reason) and "needs a reason of at most 512 bytes"
    end,
  },
  {
    "update",
    function(alloc, review)
      return (not review.groups[alloc.TaskGroup] or review.effect(alloc) == "destructive")
        and "cannot be updated in place"
    end,
  },
  {
    "delay",
    function(entry, review)
      -- One that has passed would have the job evaluated without end.
      return (entry.at or 0) <= review.situation.now and "needs a time to come, in nanoseconds, as `at`"
    end,
  },
  {
    "contact",
    function(entry, review)
      local node = review.situation.nodes[entry.alloc.NodeID]
      return (entry.expires or 0) ~= 0 and entry.expires <= review.situation.now and "has expired already"
        or not entry.known and node and node.Status == "ready" and "is on a node that is in touch"
    end,
  },
  {
    "moves",
    function(entry, review)
      return unstarted(entry.alloc, review)
        or not is_short(entry.reason) and "needs a reason of at most 512 bytes"
    end,
  },
  {
    "place",
    function(entry, review)
      local previous, named = entry.previous, review.named
      if not review.groups[entry.group] then
        return ("names the group %q, which the job does not have"):format(entry.group or "")
      elseif not (is_short(entry.name) and entry.name:find("%[%d%d?%d?%d?%d?%d?%]$")) then
        return 'needs a name that ends in its index, such as "web.api[0]"'
      elseif not previous then
        return (entry.stop_previous or entry.as_previous or entry.beside) and "has no previous allocation"
      elseif previous.TaskGroup ~= entry.group then
        return "follows an allocation of another group"
      elseif entry.beside then
        return unstarted(previous, review)
          or (
              entry.stop_previous
              or entry.node
              or entry.canary
              or named.stop[previous]
              or named.moves[previous]
            )
            and "is beside an allocation, so it cannot be a canary, name a node, or have that one stop or wait"
      elseif entry.stop_previous then
        return not is_short(entry.stop_previous) and "needs a reason of at most 512 bytes in stop_previous"
      end
      -- Its predecessor lends it its resources.
      return is_running(previous)
        and not (named.stop[previous] or named.contact[previous])
        and "follows an allocation that goes on running"
    end,
  },
}

---@param outcome drover.Outcome
---@param review scripting.Review
---@return string? problem
local function check_lists(outcome, review)
  for _, rule in ipairs(RULES) do
    local list, seen = rule[1], {}
    review.named[list] = seen
    for position, entry in ipairs(outcome[list]) do
      local alloc = list == "update" and entry or entry.alloc or entry.previous
      local problem = not alloc and list ~= "place" and "names no allocation"
        or alloc and seen[alloc] and "names an allocation for the second time"
        or rule[2](entry, review)
      if problem then
        return ("outcome.%s[%d] %s"):format(list, position, problem)
      end
      seen[alloc or seen] = true
    end
  end
end

---@param outcome drover.Outcome
---@param review scripting.Review
---@return string? problem
local function check_deployments(outcome, review)
  local latest, status, new = review.situation.deployment, outcome.deployment_status, outcome.new_deployment
  local active = latest and ACTIVE[latest.Status]
  if status and not (active and (ACTIVE[status.Status] or ENDED[status.Status])) then
    return "outcome.deployment_status needs an active deployment, and a status that deployments have"
  elseif not new then
    return nil
  elseif active and not (status and ENDED[status.Status]) then
    return "outcome.new_deployment needs the latest deployment to end"
  elseif not ACTIVE[new.Status] or not next(new.TaskGroups or {}) then
    return 'outcome.new_deployment needs groups, and the status "running" or "paused"'
  end
  for name in pairs(new.TaskGroups) do
    if not review.groups[name] then
      return ("outcome.new_deployment names the group %q, which the job does not have"):format(name)
    end
  end
end

---@param value any with IDs for allocations
---@param situation drover.Situation
---@param effect fun(alloc: table): string
---@return drover.Outcome?, string?
return function(value, situation, effect)
  local copy, problem = results.conform("ScriptOutcome", value, "outcome")
  if not copy then
    return nil, problem
  elseif #(copy.place or {}) > MOST_PLACEMENTS then
    return nil, ("outcome.place has more than %d entries"):format(MOST_PLACEMENTS)
  elseif copy.gang and #(copy.place or {}) > MOST_IN_GANG then
    return nil, ("outcome.place has more than the %d entries that a gang can have"):format(MOST_IN_GANG)
  end
  local outcome = relink(copy, function(id)
    local alloc = results.member(situation, id)
    problem = problem or not alloc and ("%q is not an allocation of the job"):format(id) or nil
    return alloc
  end)
  outcome.counts = outcome.counts or {}
  local review = { situation = situation, effect = effect, groups = {}, named = {} }
  for _, group in ipairs(assert(situation.job).TaskGroups) do
    review.groups[group.Name] = true
  end
  problem = problem
    or outcome.waiting and not is_short(outcome.waiting) and "outcome.waiting needs a reason of at most 512 bytes"
    or check_lists(outcome, review)
    or check_deployments(outcome, review)
  return not problem and outcome or nil, problem
end
