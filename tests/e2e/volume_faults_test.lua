--- Agents that are killed in the middle of an operation on a host volume.
local async = require("async")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local tables = require("util.tables")
local test = require("tests.lib.test")
local volumes = require("tests.lib.volumes")

local block, group, job = cluster.block, cluster.group, cluster.job
local REASON = "Nomad forgets an operation that is interrupted"

--- Makes the plugin wait in an operation until the function that it returns is called.
local function hold(shelf, operation)
  local waiting = ('while [ -s "$here/before-%s" ]; do sleep 0.02; done'):format(operation)
  shelf:before(operation, waiting)
  return function()
    shelf:before(operation, "")
  end
end

local function wait_state(server, name, state)
  return test.wait_for(("%s to be %s"):format(name, state or "gone"), function()
    local volume = volumes.find(server, name)
    return (volume or {}).State == state and (volume or true)
  end)
end

test.case("a create or a delete is finished after the client or the leader is killed in it", function()
  cluster.only_drover(REASON)
  local shelf, servers = volumes.shelf(), cluster.servers(3)
  local client = cluster.client(servers, { config = shelf.config })
  for _, victim in ipairs({ "client", "leader" }) do
    local volume
    for _, operation in ipairs({ "create", "delete" }) do
      local leader = cluster.leader(servers)
      local follower = servers[servers[1] == leader and 2 or 1]
      local release = hold(shelf, operation)
      local args = volume and { "volume", "delete", "-type=host", volume.ID } or { "volume", "create", "-" }
      local result
      local command = async.spawn(function()
        result = follower:cli(args, { stdin = volumes.spec(victim, "shelf"), code = false })
      end)
      test.wait_for("the plugin to be called", function()
        return shelf:calls(operation .. " " .. victim) > 0
      end)
      local killed = victim == "client" and client or leader
      killed:kill()
      command:join()
      test.equal(result.code, 1)
      test.contains(result.stderr, victim == "client" and "will be finished" or "may or may not take effect")
      release()
      killed:start()
      local found = wait_state(follower, victim, operation == "create" and "ready" or nil)
      volume = volume or found
      test.equal(shelf:has(volume), operation == "create")
      test.wait_for("the node's list", function()
        local listed = follower:get("/v1/node/" .. client.node_id).HostVolumes
        return (type(listed) == "table" and listed[victim] ~= nil) == (operation == "create")
      end)
    end
  end
end, 180)

test.case("a client restores its volumes, and a slow or failing plugin holds up only their tasks", function()
  cluster.only_drover("Nomad's client does not start until its plugins have answered")
  local shelf, server = volumes.shelf(), cluster.server()
  local client = cluster.client(server, { config = shelf.config })
  local broken = volumes.create(server, "broken", "shelf")
  volumes.create(server, "slow", "shelf")
  client:kill()
  local script =
    '[ $DHV_VOLUME_NAME = broken ] && exit 1; while [ -s "$here/before-create" ]; do sleep 0.02; done'
  shelf:before("create", script)
  client:start()
  wait_state(server, "broken", "unavailable")
  server:run(job("waits", group("g", volumes.request("v", "slow"), cluster.task("t"))))
  server:wait_allocs("waits", "pending")
  server:run(job("plain", group("g", cluster.task("t"))))
  server:wait_allocs("plain", "running")
  test.equal(#server:allocs("waits", "pending"), 1)
  shelf:before("create", "")
  server:wait_allocs("waits", "running")
  test.equal(volumes.create(server, "broken", "shelf", ('id = "%s"'):format(broken.ID)).State, "ready")
end)

test.case("a single writer that was lost with its node has ended before the next one starts", function()
  cluster.only_drover("Nomad starts the next one at once")
  local server =
    cluster.server({ config = block("server", 'min_heartbeat_ttl = "1s"', 'heartbeat_grace = "1s"') })
  local client = cluster.client(server)
  local mode = 'access_mode = "single-node-single-writer"'
  local volume =
    volumes.create(server, "data", "mkdir", block("capability", mode, 'attachment_mode = "file-system"'))
  local log = volume.HostPath .. "/log"
  local script = ("exec >> %s; trap 'sleep 1; echo stop; exit' INT; echo start; while :; do sleep 0.05; done"):format(
    log
  )
  local function writer(name)
    return job(name, group("g", volumes.request("v", "data", mode), cluster.task("t", script)))
  end
  server:run(writer("first"))
  test.wait_for("the first writer", function()
    return files.read(log) == "start\n"
  end)
  client:kill()
  server:wait_allocs("first", "lost")
  server:cli({ "job", "stop", "-detach", "first" })
  server:run(writer("second"))
  client:start()
  local lines = test.wait_for("the second writer", function()
    return files.read(log):match("^.+start\n.*")
  end)
  test.equal(lines, "start\nstop\nstart\n")
  test.equal(tables.find(server:get("/v1/volume/host/" .. volume.ID).Allocations, "JobID", "first"), nil)
end)

test.case("a node that comes back finishes a delete, and frees the name of a forgotten volume", function()
  cluster.only_drover("Nomad's client keeps the name for good")
  local shelf, server = volumes.shelf(), cluster.server()
  local client = cluster.client(server, { config = shelf.config })
  local function delete(volume, code, ...)
    return server:cli(
      tables.extend({ "volume", "delete", "-type=host", ... }, { volume.ID }),
      { code = code }
    )
  end
  local old, doomed = volumes.create(server, "data", "shelf"), volumes.create(server, "doomed", "shelf")
  local release = hold(shelf, "delete")
  local deleting = async.spawn(delete, doomed, 1)
  test.wait_for("the plugin to be called", function()
    return shelf:calls("delete doomed") > 0
  end)
  client:kill()
  deleting:join()
  release()
  -- Asking again must not call off what the plugin may have done.
  test.wait_for("a second delete", function()
    return delete(doomed, 1).stderr:find("will be finished")
  end)
  client:start()
  wait_state(server, "doomed", nil)

  client:kill()
  server:put(("/v1/node/%s/purge"):format(client.node_id))
  delete(old, 0, "-force")
  client:start():wait_ready(server)
  local new = volumes.create(server, "data", "shelf")
  test.equal({ shelf:has(old), shelf:has(new) }, { true, true })
  test.contains(client:log(), "gave up its name")
  test.equal(require("core.fs").list(client.data_dir .. "/client/volumes"), { new.ID })
end)

return test.run()
