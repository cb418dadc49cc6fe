--- Checks that the history of one register, under reads and check-and-set writes, is linearizable.
---
--- An operation has `began` and `ended`, and is one of:
---
---     { read = VALUE }
---     { from = VALUE, to = VALUE, outcome = "ok" | "conflict" | "failed" | "unknown" }
---
--- Each `to` is unique, each `from` was read before the write began, and the last operation is a read
--- that began after the others ended. The writes that took effect then form one chain, so no search
--- is needed: the history is linearizable if each link of the chain can be given a moment.
local history = {}

--- The values that the register has held, each with the write that made it.
local function chain_of(operations, first)
  local made_by, next_of, effective = {}, {}, {}
  for _, operation in ipairs(operations) do
    if operation.outcome == "ok" or operation.outcome == "unknown" then
      made_by[operation.to] = operation
    end
  end
  for _, operation in ipairs(operations) do
    local value = operation.read or operation.outcome == "ok" and operation.to or operation.from
    while value ~= first and not effective[value] do
      local write = made_by[value]
      if not write then
        return nil, ("%s was seen, but no write of it can have taken effect"):format(value)
      elseif next_of[write.from] then
        return nil, ("%s and %s both replaced %s"):format(next_of[write.from].to, value, write.from)
      end
      effective[value], next_of[write.from], value = true, write, write.from
    end
  end
  return next_of
end

--- Returns true, or nil and the reason. `first` is the value at the start.
function history.check(operations, first)
  local next_of, problem = chain_of(operations, first)
  if not next_of then
    return nil, problem
  end
  -- For each value: by when it was there, until when it was still there, and by when it was gone.
  local there_by, still_at, gone_by = {}, {}, {}
  for _, operation in ipairs(operations) do
    local value = operation.read or operation.outcome == "ok" and operation.to
    if value then
      there_by[value] = math.min(there_by[value] or math.huge, operation.ended)
      still_at[value] = math.max(still_at[value] or 0, operation.began)
    elseif operation.outcome == "conflict" then
      gone_by[operation.from] = math.min(gone_by[operation.from] or math.huge, operation.ended)
    end
  end
  local value, moment = first, 0
  while next_of[value] do
    local write = next_of[value]
    moment = math.max(moment, write.began, still_at[value] or 0)
    if moment > math.min(there_by[write.to] or math.huge, gone_by[value] or math.huge) then
      return nil, ("there is no moment at which %s can have replaced %s"):format(write.to, value)
    end
    value = write.to
  end
  if gone_by[value] then
    return nil, ("a write from %s met a conflict, but nothing replaced that"):format(value)
  end
  return true
end

return history
