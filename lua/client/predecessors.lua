--- An allocation starts only when those that it replaces have ended, so that the two never hold the
--- same port or work on the same data.
local async = require("async")
local backoff = require("client.backoff")
local tables = require("util.tables")
local logger = require("log").named("client.alloc")

local predecessors = {}

--- The client statuses from which an allocation never comes back.
predecessors.ENDED = tables.set({ "complete", "failed", "lost" })

--- Follows one on another node. One that is meant to run on, or is out of reach, is not waited for.
---@param client client.Client
---@param id string
---@return table? other if it has ended
local function wait_elsewhere(client, id)
  local index, failures = 0, 0
  while true do
    local reply, problem, unanswered = client:call("Alloc.GetAlloc", { AllocID = id, MinQueryIndex = index })
    if reply then
      local other = reply.Alloc
      local status = other and other.ClientStatus
      if not other or predecessors.ENDED[status] or status == "unknown" or other.DesiredStatus == "run" then
        return predecessors.ENDED[status] and other or nil
      end
      index, failures = reply.Index, 0
    elseif unanswered or tostring(problem):find("No cluster leader", 1, true) then
      failures = failures + 1
      async.sleep(backoff(failures))
    else
      return logger:warn("cannot follow the previous allocation", "alloc_id", id, "error", problem)
    end
  end
end

---@param alloc table
---@return table[] AllocatedPortMappings
local function ports_of(alloc)
  return alloc.AllocatedResources and alloc.AllocatedResources.Shared.Ports or {}
end

--- The servers give away the ports of an allocation that they took for lost, which may still run.
---@param client client.Client
---@param alloc table
---@return client.AllocRunner[]
local function holders_of_ports(client, alloc)
  local holders, wanted = {}, ports_of(alloc)
  for _, other in pairs(wanted[1] and client.allocs or {}) do
    for _, port in ipairs(other.id ~= alloc.ID and other:is_unwanted() and ports_of(other.alloc) or {}) do
      holders[#holders + 1] = tables.find(wanted, "Value", port.Value) and other or nil
    end
  end
  return holders
end

---@param client client.Client
---@param alloc table
---@return client.AllocRunner? previous if it ran on this node
---@return table? remote its Allocation, if it ended on another
function predecessors.wait(client, alloc)
  for _, id in ipairs(alloc.PreemptedAllocations or {}) do
    if client.allocs[id] then
      client.allocs[id]:wait_until_dead()
    end
  end
  for _, holder in ipairs(holders_of_ports(client, alloc)) do
    holder:wait_until_dead()
  end
  local previous = client.allocs[alloc.PreviousAllocation]
  if previous and previous:is_unwanted() or previous and previous:status() == "failed" then
    previous:wait_until_dead()
  elseif not previous and alloc.PreviousAllocation ~= "" then
    return nil, wait_elsewhere(client, alloc.PreviousAllocation)
  end
  return previous and previous:is_over() and previous or nil
end

return predecessors
