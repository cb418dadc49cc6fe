--- Claims and releases of CSI volumes while the plugin, a client or the leader is killed.
local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local csi = require("tests.lib.csi")
local fs = require("core.fs")
local tables = require("util.tables")
local test = require("tests.lib.test")

local SMALL = { config = confined.SMALL_ROOT }

--- Each step of a release, and the step of the next claim that is broken in the same round.
local STEPS = {
  { "NodeUnpublishVolume", "ControllerPublishVolume" },
  { "NodeUnstageVolume", "NodeStageVolume" },
  { "ControllerUnpublishVolume", "NodePublishVolume" },
}

--- Two of these at once would interleave their lines.
local WRITER = "while true; do echo $NOMAD_JOB_NAME >>/data/log; sleep 0.05; done"

--- The jobs that have written to the volume, in order, with a run of lines counted once.
local function writers(provider, volume)
  local names = {}
  for name in (provider:read(("data/vol-%s/log"):format(volume)) or ""):gmatch("%S+") do
    names[#names + 1] = name ~= names[#names] and name or nil
  end
  return names
end

local function wait_writers(provider, volume, names)
  test.wait_for(names[#names] .. " to write", function()
    test.equal(writers(provider, volume), names)
    return true
  end, 40)
end

test.case("a volume passes from writer to writer, whoever is killed before or after each step", function()
  cluster.only_drover("Nomad detaches a volume that it could not unpublish")
  local provider, servers = csi.provider(), cluster.servers(3)
  local nodes = { cluster.client(servers, SMALL), cluster.client(servers, SMALL) }
  local api = nodes[1]
  provider:deploy(api, 2)
  csi.create(api, "v")

  --- By victim: the plugin's fault, and what is done while the call is held up.
  local victims = {
    plugin = { "crash", function() end },
    client = {
      "hang",
      function(name)
        local node = tables.find(nodes, "name", name)
        node:kill()
        node:start()
      end,
    },
    leader = {
      "hang",
      function()
        local leader = cluster.leader(servers)
        leader:kill()
        cluster.leader(servers)
        leader:start():wait_leader()
      end,
    },
  }
  local names = {}
  local function submit()
    local name = "writer" .. #names
    api:run(cluster.job(name, csi.on(nodes[#names % 2 + 1]), csi.user("v", WRITER)))
    names[#names + 1] = name
  end
  submit()
  wait_writers(provider, "v", names)
  for _, victim in tables.sorted(victims) do
    for _, moment in ipairs({ "", "-after" }) do
      for _, calls in ipairs(STEPS) do
        for _, call in ipairs(calls) do
          provider:fault(call, victim[1] .. moment)
        end
        submit()
        api:cli({ "job", "stop", "-detach", names[#names - 1] })
        for _, call in ipairs(calls) do
          victim[2](provider:met(call))
          provider:fault(call)
        end
        wait_writers(provider, "v", names)
        test.equal(#api:allocs(names[#names]), 1, "allocations, none of which may fail")
      end
    end
  end
  api:cli({ "job", "stop", "-detach", names[#names] })
  provider:wait_free(api, "v")
  test.equal(writers(provider, "v"), names)
  for _, node in ipairs(nodes) do
    test.equal(fs.list(node.data_dir .. "/client/csi/mounts"), {})
  end

  -- A job that is stopped in the middle of its claim leaves nothing behind.
  for _, calls in ipairs(STEPS) do
    provider:fault(calls[2], "hang")
    submit()
    provider:met(calls[2])
    api:cli({ "job", "stop", "-detach", names[#names] })
    api:wait_allocs(names[#names], "complete")
    provider:fault(calls[2])
    provider:wait_free(api, "v")
  end

  -- A delete that is cut short can be asked again.
  provider:fault("DeleteVolume", "hang")
  local deleting = require("async").spawn(api.cli, api, { "volume", "delete", "v" }, { code = 1 })
  provider:met("DeleteVolume")
  test.equal(servers[1]:get("/v1/volume/csi/v").Schedulable, false)
  victims.leader[2]()
  deleting:join()
  test.wait_for("the mark to be taken off", function()
    return api:get("/v1/volume/csi/v").Schedulable
  end)
  provider:fault("DeleteVolume")
  test.wait_for("the delete to succeed", function()
    return api:cli({ "volume", "delete", "v" })
  end)
end, 300)

test.case("a lost node's volume moves on once nothing there can write to it", function()
  cluster.only_drover("Nomad does not move a lost node's volume in the time allowed")
  local provider = csi.provider()
  local server = cluster.server({ config = 'server {\nmin_heartbeat_ttl = "1s"\nheartbeat_grace = "2s"\n}' })
  local lost, other = cluster.client(server, SMALL), cluster.client(server, SMALL)
  provider:deploy(server, 2)
  server:run(
    cluster.job(
      "plain",
      'type = "system"',
      provider:group({ id = "plain", type = "node", args = { "--plain" } })
    )
  )
  csi.wait_plugin(server, 0, 2, "plain")
  csi.create(server, "fenced")
  local spec = csi.spec("bare", 'plugin_id = "plain"', 'external_id = "vol-bare"')
  server:cli({ "volume", "register", "-" }, { stdin = spec })
  server:cli({ "node", "eligibility", "-disable", other.node_id })
  local now = 'reschedule {\ndelay = "5s"\n}'
  server:run(cluster.job("fenced", csi.user("fenced", "exec sleep 600", nil, now)))
  server:run(
    cluster.job("bare", csi.user("bare", WRITER:gsub("NOMAD_JOB_NAME", "{node.unique.name}"), nil, now))
  )
  server:wait_allocs("fenced", "running")
  wait_writers(provider, "bare", { lost.name })
  server:cli({ "node", "eligibility", "-enable", other.node_id })

  assert(fs.write(provider.home .. "/lost/" .. lost.name, ""))
  lost:kill()
  test.wait_for("the controller to move its volume", function()
    return tables.find(server:allocs("fenced", "running"), "NodeID", other.node_id)
  end, 40)
  -- The other task has outlived its agent, and still writes.
  test.wait_for("the successor to say why it waits", function()
    local waiting = server:allocs("bare", "pending")[1]
    return require("json").encode(waiting.TaskStates):find("is unpublishing")
  end)
  test.equal(writers(provider, "bare"), { lost.name })

  lost:start()
  wait_writers(provider, "bare", { lost.name, other.name })
  test.wait_for("the node to undo its mounts", function()
    return not fs.list(lost.data_dir .. "/client/csi/mounts")[1]
  end)
end, 120)

return test.run()
