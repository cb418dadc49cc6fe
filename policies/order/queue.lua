--- The order of a batch queue, and when the next job may start.
local queue = {}

--- Above any `job_max_priority`.
local TOP_PRIORITY = 0xffff

--- Text that sorts jobs in the order in which they start: by priority, and then by when they began to wait.
---@param hold table a JobHold
---@return string
function queue.rank(hold)
  return ("%04x%016x"):format(TOP_PRIORITY - hold.Priority, hold.CreateIndex)
end

--- How many more jobs may start now.
---@param record table a Queue
---@return integer
function queue.room(record)
  return record.Paused and 0 or math.max(record.MaxRunning - record.Running, 0)
end

return queue
