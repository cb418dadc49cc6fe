--- Follows the servers' list of this node's allocations, and fetches those that are new or changed.
---
--- The reads are never stale: an allocation that is missing from the list is destroyed.
local async = require("async")
local backoff = require("client.backoff")
local errors = require("api.errors")
local tables = require("util.tables")
local logger = require("log").named("client")

local watch = {}

--- Each comes with its whole job.
local MOST_PER_FETCH = 64

--- An allocation whose identity cannot be signed holds up no other.
---@param client client.Client
---@param ids string[]
---@param allocs table[] gains them
---@param most integer at a time
---@return string? problem, boolean? usable the rest can be taken in
local function fetch(client, ids, allocs, most)
  local unsigned
  for first = 1, #ids, most do
    local wanted = table.move(ids, first, math.min(first + most - 1, #ids), 1, {})
    local reply, problem = client:call("Alloc.GetAllocs", { AllocIDs = wanted })
    if problem and problem:find(errors.UNSIGNED, 1, true) then
      unsigned = wanted[2] and fetch(client, wanted, allocs, 1) or problem
    elseif not reply or #(reply.Allocs or {}) < #wanted then
      return problem or "a listed allocation could not be fetched"
    end
    tables.extend(allocs, reply and reply.Allocs)
  end
  return unsigned, true
end

---@param client client.Client
---@param listed table<string, integer>
---@param fetched table<string, integer> the AllocModifyIndex of each that has been dealt with
---@return string? problem
local function follow(client, listed, fetched)
  local changed = {}
  for id, index in pairs(listed) do
    local known = fetched[id] or client.allocs[id] and client.allocs[id].alloc.AllocModifyIndex
    changed[#changed + 1] = (not known or index > known) and id or nil
  end
  local allocs = {}
  local problem, usable = fetch(client, changed, allocs, MOST_PER_FETCH)
  for _, alloc in ipairs(usable and allocs or {}) do
    fetched[alloc.ID] = alloc.AllocModifyIndex
    client:take(alloc)
  end
  if problem then
    return problem
  end
  for id in pairs(fetched) do
    fetched[id] = listed[id] and fetched[id]
  end
  for id, runner in pairs(client.allocs) do
    if listed[id] then
      runner:confirm()
    else
      client.collector:discard(runner)
    end
  end
end

---@param client client.Client
function watch.run(client)
  local fetched, index, failures = {}, 0, 0
  while true do
    client.presence:wait_until_registered()
    local request = { NodeID = client.node_id, SecretID = client.node.SecretID, MinQueryIndex = index }
    local reply, problem = client:call("Node.GetClientAllocs", request)
    if reply and reply.Index ~= index then
      local tokens = tables.merge(client.migrate_tokens, reply.MigrateTokens)
      for id in pairs(tokens) do
        client.migrate_tokens[id] = (reply.Allocs or {})[id] and tokens[id]
      end
      problem = follow(client, reply.Allocs or {}, fetched)
    end
    -- After a failure the next server may be of a rebuilt cluster, whose indexes are lower.
    index, failures = reply and not problem and reply.Index or 0, problem and failures + 1 or 0
    if problem then
      logger[failures == 6 and "warn" or "debug"](logger, "cannot watch allocations", "error", problem)
      if problem:find("node secret ID does not match", 1, true) or problem:find("Permission denied$") then
        client.presence:register_again()
        async.sleep(backoff(failures))
      else
        client.presence.changed:wait(backoff(failures))
      end
    end
  end
end

return watch
