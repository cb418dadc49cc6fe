--- What must hold once the faults have stopped. Each check raises an error until it does.
local files = require("util.files")
local fs = require("core.fs")
local tables = require("util.tables")
local test = require("tests.lib.test")

local checks = {}

local function ids_of(list, field)
  return tables.keys(tables.set(tables.map(list, function(item)
    return item[field]
  end)))
end

local function live_allocs(server)
  return tables.filter(server:get("/v1/allocations?resources=true"), function(alloc)
    return alloc.ClientStatus == "running" or alloc.ClientStatus == "pending"
  end)
end

function checks.nodes_are_ready(work, server)
  for _, client in ipairs(work.clients) do
    local node = server:get("/v1/node/" .. client.node_id)
    if node.SchedulingEligibility ~= "eligible" then -- the end of a drain was not acknowledged
      server:put(("/v1/node/%s/drain"):format(node.ID), { MarkEligible = true })
    end
    test.equal({ node.Status, node.SchedulingEligibility }, { "ready", "eligible" }, node.Name)
  end
end

--- Each service has exactly its copies, of the last version that was acknowledged; or of one that was never
--- answered and took effect later, as when a paused server wakes.
function checks.services_are_whole(work, server)
  local live = live_allocs(server)
  for name, deployed in pairs(work.deployed) do
    local stored = server:get("/v1/job/" .. name)
    local copies = tables.filter(live, function(alloc)
      return alloc.JobID == name
    end)
    local version = tonumber(stored.TaskGroups[1].Tasks[1].Env.VERSION)
    local overtaken = work.in_doubt[version] and stored.JobModifyIndex > deployed.index
    assert(version == deployed.version or overtaken, name .. " has lost a version")
    test.equal(
      { #copies, #ids_of(copies, "Name") },
      { stored.TaskGroups[1].Count, #copies },
      "the copies of " .. name
    )
    test.equal(ids_of(copies, "JobVersion"), { stored.Version }, "the versions of " .. name)
    test.equal(server:get(("/v1/job/%s/deployment"):format(name)).Status, "successful", name)
    test.equal(
      ids_of(server:get("/v1/service/" .. name), "AllocID"),
      ids_of(copies, "ID"),
      "registered of " .. name
    )
    local summary = server:get(("/v1/job/%s/summary"):format(name)).Summary.g
    test.equal(
      { summary.Running, summary.Starting, summary.Queued },
      { #copies, 0, 0 },
      "the summary of " .. name
    )
  end
  local everywhere = tables.filter(live, function(alloc)
    return alloc.JobID == "everywhere"
  end)
  test.equal(
    { #everywhere, ids_of(everywhere, "NodeID") },
    { #work.clients, ids_of(work.clients, "node_id") }
  )
end

function checks.no_port_is_shared(_, server)
  local taken = {}
  for _, alloc in ipairs(live_allocs(server)) do
    local ports = alloc.AllocatedResources.Shared.Ports
    for _, port in ipairs(type(ports) == "table" and ports or {}) do
      assert(not taken[alloc.NodeID .. port.Value], "a port is given twice")
      taken[alloc.NodeID .. port.Value] = true
    end
  end
end

--- One process for each allocation that runs, and none for any other.
function checks.processes_match(_, server)
  local running = {}
  for _, pid in ipairs(fs.list("/proc")) do
    if tonumber(pid) and files.read(("/proc/%s/comm"):format(pid)) == "sleep\n" then
      running[#running + 1] = (files.read(("/proc/%s/environ"):format(pid)) or ""):match(
        "NOMAD_ALLOC_ID=([%x-]+)"
      )
    end
  end
  table.sort(running)
  test.equal(running, ids_of(live_allocs(server), "ID"), "the allocations of the processes")
end

--- But for one that a drain's deadline stopped before it began, which is not replaced.
function checks.errands_have_run(work, server)
  local ran = tables.set(work.servers[1]:lines("errands"))
  for id in pairs(work.dispatched) do
    local fates = not ran[id]
      and tables.map(server:allocs(id), function(alloc)
        return {
          alloc.ClientStatus,
          alloc.DesiredDescription,
          drained = alloc.DesiredTransition.MigrateDisablePlacement,
        }
      end)
    assert(
      not fates or tables.find(fates, "drained", true),
      ("%s has not run: %s"):format(id, test.show(fates))
    )
    work.dispatched[id] = nil
  end
  for _, eval in ipairs(server:get("/v1/evaluations")) do
    assert(
      eval.Status ~= "pending" and eval.Status ~= "blocked",
      ("an evaluation of %s, for %s, is %s"):format(eval.JobID, eval.TriggeredBy, eval.Status)
    )
  end
end

function checks.counter_is_exact(work, server)
  local value = tonumber(server:get("/v1/var/counter").Items.value)
  assert(value >= work.counts.increments and value <= work.increments_sent, "the counter is " .. value)
end

--- After a collection, only what runs has a record, a directory or a mount.
function checks.garbage_goes(work, server)
  server:put("/v1/system/gc")
  test.equal(ids_of(server:get("/v1/jobs"), "ID"), { "canary", "errand", "everywhere", "rolling" })
  local live, directories, mounts = ids_of(live_allocs(server), "ID"), {}, 0
  for _, client in ipairs(work.clients) do
    client:put("/v1/client/gc")
    tables.extend(directories, fs.list(client.data_dir .. "/alloc"))
  end
  table.sort(directories)
  test.equal(directories, live, "the directories of allocations")
  for _, mount in ipairs(require("client.disk").mounts()) do
    mounts = mounts + (mount.path:find("/alloc/[%x-]+/") and 1 or 0)
  end
  assert(mounts <= #live, mounts .. " mounts")
end

local ORDER =
  "nodes_are_ready services_are_whole no_port_is_shared errands_have_run processes_match counter_is_exact garbage_goes"

--- Waits until every check holds at once.
function checks.settle(work)
  test.wait_for("the cluster to settle", function()
    for name in ORDER:gmatch("%S+") do
      checks[name](work, work.servers[1])
    end
    return true
  end, 120)
  require("tests.lib.servers").wait_identical(work.servers)
end

--- What a process holds.
function checks.holdings(agent)
  local proc = "/proc/" .. agent.process.pid
  return {
    descriptors = #assert(fs.list(proc .. "/fd")),
    threads = #assert(fs.list(proc .. "/task")),
    mib = tonumber(assert(files.read(proc .. "/status")):match("RssAnon:%s*(%d+)")) // 1024,
  }
end

return checks
