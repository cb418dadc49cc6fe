--- Runs the files in tests/scenarios. Each line is a step, and the lines under it that start with ">"
--- are what changed. DROVER_REGENERATE=1 writes those again, for review.
local Db = require("server.db")
local World = require("tests.lib.world")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local state = require("server.state")
local tables = require("util.tables")
local test = require("tests.lib.test")

local STEPS = {}

local function settings_of(...)
  local settings = {}
  for _, word in ipairs({ ... }) do
    for key, value in word:gmatch("([^=]+)=(.*)") do
      settings[key] = value
    end
  end
  return settings
end

--- Words such as `rack=1` are the metadata of them all.
function STEPS.nodes(world, ...)
  for _, name in ipairs({ ... }) do
    if #name == 1 then
      world:add_node(name, settings_of(...))
    end
  end
end

--- Settings carry over from the job's last line.
function STEPS.job(world, id, ...)
  world.jobs[id] = tables.merge(world.jobs[id], settings_of(...))
  return world:register(id, world.jobs[id])
end

function STEPS.stop(world, id)
  return world:write("Job.Deregister", { JobID = id })
end

--- Every node starts and stops what it is told to, and finds all healthy; `healthy` is one round.
function STEPS.healthy(world)
  for id in tables.sorted(world.jobs) do
    for _, alloc in ipairs(world:allocs(id)) do
      world:obey(alloc, true)
    end
  end
end

local function unended(world, name)
  local found = tables.filter(world:allocs(name:match("^[^.]*")), function(alloc)
    return alloc.Name == name and not state.allocs.has_ended(alloc)
  end)
  return found[#found]
end

function STEPS.fail(world, name)
  return world:report(unended(world, name), "failed", false)
end

function STEPS.ail(world, name)
  return world:report(unended(world, name), "running", false)
end

function STEPS.pass(world, name)
  return world:report(unended(world, name), "running", true)
end

function STEPS.finish(world, name)
  return world:report(unended(world, name), "complete")
end

--- As `alloc stop` does.
function STEPS.dismiss(world, name)
  local alloc = unended(world, name)
  return world:write("Alloc.Stop", { AllocID = alloc.ID, Reschedule = alloc.JobType == "batch" })
end

function STEPS.evaluate(world, id)
  return world:write("Job.Evaluate", { JobID = id })
end

function STEPS.collect(world)
  return world:write("Leader.Collect", { Phase = "jobs", Force = true })
end

function STEPS.silent(world, name)
  world:set_node(name, "down")
end

function STEPS.back(world, name)
  world:set_node(name, "ready")
end

function STEPS.drain(world, name, deadline, manner)
  local strategy = { Deadline = duration.parse(deadline), Overlap = manner == "overlap" }
  return world:write("Node.UpdateDrain", { NodeID = World.node_id(name), DrainStrategy = strategy })
end

function STEPS.undrain(world, name)
  return world:write("Node.UpdateDrain", { NodeID = World.node_id(name), MarkEligible = true })
end

--- A job; or with no job, the nodes.
function STEPS.rebalance(world, id)
  return world:rebalance({ JobID = id })
end

function STEPS.promote(world, id)
  return world:write("Deployment.Promote", { DeploymentID = world:deployment(id).ID, All = true })
end

function STEPS.pause(world, id, pause)
  return world:write("Deployment.Pause", { DeploymentID = world:deployment(id).ID, Pause = pause == "true" })
end

function STEPS.wait(world, time)
  world:wait(duration.parse(time))
end

--- One line for each thing, by a key that stays the same as it changes.
local function picture(world)
  local lines = {}
  for id, name in pairs(world.names) do
    local node = world:node(name)
    lines["0" .. id] = ("node %s %s%s"):format(name, node.Status, node.Drain and " draining" or "")
  end
  for id in pairs(world.jobs) do
    for _, alloc in ipairs(world:allocs(id)) do
      lines["1" .. alloc.Name .. alloc.ID] = ("%s v%d on %s: %s %s%s"):format(
        alloc.Name,
        alloc.JobVersion,
        world.names[alloc.NodeID],
        alloc.DesiredStatus,
        alloc.ClientStatus,
        (alloc.DeploymentStatus or {}).Canary and " canary" or ""
      )
    end
    for _, packed in
      ipairs(world:look(function(db)
        return state.deployments.rows:of_job(db, "default", id)
      end))
    do
      local deployment = require("schema").type("Deployment"):unpack(packed)
      lines["2" .. id .. deployment.JobVersion] = ("%s v%d: %s"):format(
        id,
        deployment.JobVersion,
        deployment.StatusDescription
      )
    end
    for _, move in ipairs(world:moves(id)) do
      lines["4" .. move.Name .. move.FromNodeName .. move.AllocID] = ("move of %s from %s: %s, %s")
        :format(move.Name, move.FromNodeName, move.Status, move.StatusDescription)
        :gsub("replacement %x%x%x%x%x%x%x%x ", "replacement ")
        :gsub(", $", "")
    end
    lines["3" .. id] = ("%s is %s"):format(
      id,
      world:look(state.evals.blocked, "default", id) and "blocked" or "not blocked"
    )
  end
  return lines
end

local function play(text, script)
  local world <close> = World.new()
  assert(not script or world:write("Script.Store", { Script = script }))
  local output, before = {}, {}
  world.jobs = {}
  for line in text:gmatch("([^\n]*)\n") do
    output[#output + 1] = not line:find("^>") and line or nil
    local words = {}
    for word in (line:match("^%l.*") or ""):gmatch("%S+") do
      words[#words + 1] = word
    end
    if words[1] then
      local _, problem = STEPS[words[1]](world, table.unpack(words, 2))
      output[#output + 1] = problem and "> refused: " .. problem:gsub("%s+", " "):match("^(.-) ?$")
      world:schedule()
      local after = picture(world)
      for key, shown in tables.sorted(after) do
        local usual = not before[key] and (shown:find("not blocked$") or shown:find("ready$"))
        output[#output + 1] = shown ~= before[key] and not usual and "> " .. shown or nil
      end
      before = after
    end
  end
  if script then
    assert(world:look(state.scripts.named, script.Name).sandbox, "the script was not called")
    require("server.scripts.journal").settle()
    test.equal(world:look(Db.get_as, state.keys.script_failures(script.Name), "ScriptHealth"), nil)
  end
  return table.concat(output, "\n") .. "\n"
end

for name in tables.sorted(tables.set(fs.list("tests/scenarios"))) do
  test.case(name, function()
    local path = "tests/scenarios/" .. name
    require("tests.lib.generated")(path, play(assert(files.read(path))))
  end)
end

test.case("the reconciler that `script show` prints does the same as an operator's script", function()
  local script = assert(
    require("scripting.manifest").compile(assert(require("scripting.built_in").source("reconcile")), {})
  )
  for _, name in ipairs(assert(fs.list("tests/scenarios"))) do
    local text = assert(files.read("tests/scenarios/" .. name))
    test.equal(play(text, script), text, name)
  end
end)

return test.run()
