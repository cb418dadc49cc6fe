--- The reconciling of one group: what it is given, and the ways in which it adds to the outcome.
local standing_of = require("policies.reconcile.standing")

---@class drover.Work
---@field situation drover.Situation
---@field outcome drover.Outcome
---@field rollout drover.Rollout
---@field effect fun(alloc: table): string
---@field name string
---@field group table? nil if the job is stopped, or no longer has it
---@field counts table<string, integer>
---@field standing table<table, drover.Standing>
local Work = {
  NOT_NEEDED = "alloc not needed due to job update",
  MOVING = "alloc is being migrated",
  UPDATING = "alloc is being updated due to job update",
}
Work.__index = Work

local LOST = "alloc is lost since its node is down"
local STOPPED = { done = true, dismissed = true, cooling = true }
local OUT_OF_TOUCH = { lost = true, abandoned = true, unknown = true }

---@param fields table
---@return drover.Work
function Work.new(fields)
  fields.counts, fields.standing = {}, {}
  return setmetatable(fields, Work)
end

---@param kind string a field of DesiredUpdates
function Work:count(kind)
  self.counts[kind] = (self.counts[kind] or 0) + 1
end

---@param alloc table
---@param reason string
---@param kind string?
function Work:stop(alloc, reason, kind)
  local standing = self.standing[alloc]
  if not STOPPED[standing] then
    local lost = OUT_OF_TOUCH[standing]
    table.insert(
      self.outcome.stop,
      { alloc = alloc, reason = lost and standing ~= "unknown" and LOST or reason, lost = lost }
    )
    self:count(kind or "Stop")
  end
end

---@param kind string?
---@param placement table
function Work:place(kind, placement)
  placement.group = self.name
  table.insert(self.outcome.place, placement)
  if kind then
    self:count(kind)
  end
end

---@param alloc table
function Work:update(alloc)
  table.insert(self.outcome.update, alloc)
  self:count("InPlaceUpdate")
end

--- Has an allocation looked at again, once.
---@param alloc table
---@param at integer
function Work:delay(alloc, at)
  table.insert(self.outcome.delay, { alloc = alloc, at = at })
end

--- Tells of an allocation that is kept, if its node has just gone out of touch or come back.
---@param alloc table
function Work:keep(alloc)
  local standing = self.standing[alloc]
  if standing == "back" then
    table.insert(self.outcome.contact, { alloc = alloc, known = true })
    self:count("Reconnect")
  elseif standing == "unknown" then
    local news, patience = alloc.ClientStatus ~= "unknown", assert(self.group).Disconnect.LostAfter
    local expires = patience > 0 and (news and self.situation.now or alloc.UnknownSince) + patience or 0
    if news or expires ~= alloc.ExpiresAt then
      table.insert(self.outcome.contact, { alloc = alloc, expires = expires })
      self:count("Disconnect")
    end
  end
end

--- Stops what has no future, and returns the allocations that count.
---@param allocs table[]
---@param rejected table<string, true>
---@return table[]
function Work:sort_out(allocs, rejected)
  local counted = {}
  for _, alloc in ipairs(allocs) do
    local standing = standing_of(alloc, self.situation, self.group)
    self.standing[alloc] = standing
    if standing == "abandoned" or standing ~= "gone" and (not self.group or rejected[alloc.ID]) then
      self:stop(alloc, Work.NOT_NEEDED)
    elseif standing ~= "gone" then
      counted[#counted + 1] = alloc
    end
  end
  return counted
end

return Work
