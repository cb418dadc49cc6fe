--- Follows the servers' list of this node's allocations, and fetches those that are new or changed.
---
--- The reads are never stale: an allocation that is missing from the list is destroyed.
local async = require("async")
local backoff = require("client.backoff")
local tables = require("util.tables")
local logger = require("log").named("client")

local watch = {}

--- Each comes with its whole job.
local MOST_PER_FETCH = 64

---@param client client.Client
---@param ids string[]
---@param fetched table<string, integer>
---@return table[]? allocs
---@return string?
local function fetch(client, ids, fetched)
  local allocs = {}
  for first = 1, #ids, MOST_PER_FETCH do
    local wanted = table.move(ids, first, math.min(first + MOST_PER_FETCH - 1, #ids), 1, {})
    local reply, problem = client:call("Alloc.GetAllocs", { AllocIDs = wanted })
    if not reply or #(reply.Allocs or {}) < #wanted then
      return nil, problem or "a listed allocation could not be fetched"
    end
    table.move(reply.Allocs, 1, #wanted, #allocs + 1, allocs)
  end
  for _, alloc in ipairs(allocs) do
    fetched[alloc.ID] = alloc.AllocModifyIndex
  end
  return allocs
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
  local allocs, problem = fetch(client, changed, fetched)
  if not allocs then
    return problem
  end
  for _, alloc in ipairs(allocs) do
    client:take(alloc)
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
