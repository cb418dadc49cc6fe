--- Copies an ephemeral disk from the node that had the previous allocation.
local alloc_dir = require("client.alloc_dir")
local async = require("async")
local duration = require("util.duration")
local events = require("client.events")
local fs = require("core.fs")
local tables = require("util.tables")

local migration = {}

local LONGEST_SILENCE = duration.MINUTE

--- The directories that move: alloc/data, and each task's local/.
---@param runner client.AllocRunner
---@return string[][]
function migration.places(runner)
  local places = { { "alloc", "data" } }
  for _, task in ipairs(runner.tasks) do
    places[#places + 1] = alloc_dir.is_task_name(task.name) and { task.name, "local" } or nil
  end
  return places
end

---@param body fun(): any, string?
---@return any, string?
local function promptly(body)
  local in_time, value, problem = async.timeout(LONGEST_SILENCE, body)
  return value, not in_time and "the node has been silent for " .. duration.format(LONGEST_SILENCE) or problem
end

---@param node table
---@param id string
---@param token string?
---@param path string
---@return string? problem
local function download(node, id, token, path)
  local tls = node.TLSEnabled and (require("net.security").for_node() or {}) or nil
  local link <close> = require("net.http.client").new(node.HTTPAddr, tls)
  local response <close>, problem = promptly(function()
    return link:open(
      "GET",
      ("/v1/client/allocation/%s/snapshot"):format(id),
      { ["X-Nomad-Token"] = token or "" }
    )
  end)
  if not response or response.status ~= 200 then
    return problem or ("the node answered with status %d"):format(response.status)
  end
  local output <close>, failure = io.open(path, "wb")
  while output and not failure do
    local bytes
    bytes, failure = promptly(function()
      return response:read()
    end)
    if not bytes then
      return failure or select(2, output:flush()) or select(2, fs.chmod(path, tonumber("644", 8)))
    end
    failure = select(2, output:write(bytes))
  end
  return failure
end

---@param runner client.AllocRunner
---@param previous table
---@return string? problem
local function copy(runner, previous)
  local client = runner.client
  local reply, problem = client:call("Node.GetNode", { NodeID = previous.NodeID })
  if not reply or not reply.Node or reply.Node.Status == "down" then
    return problem or "its node is down"
  end
  local stage, failure = require("client.staging").open(runner, "migration")
  if not stage then
    return failure
  end
  local moves = tables.map(migration.places(runner), function(place)
    return { from = "tree/" .. table.concat(place, "/"), to = place }
  end)
  problem = download(
    reply.Node,
    previous.ID,
    client.migrate_tokens[runner.id],
    stage.directory .. "/snapshot"
  ) or stage:work("client.migration.unpack", { previous = previous.ID }) or alloc_dir.make_parents(
    runner.directory,
    migration.places(runner)
  ) or stage:work("client.staging.install", { moves = moves, keep_owners = true })
  stage:remove()
  return problem
end

--- It is done as well as it can be: after a failure the tasks start with an event that says so.
---@param runner client.AllocRunner
---@param previous table the Allocation, which has ended
function migration.receive(runner, previous)
  local problem = copy(runner, previous)
  for _, task in ipairs(problem and runner.tasks or {}) do
    task:emit(events.setup("The previous allocation's data could not be migrated: " .. problem))
  end
end

return migration
