--- Jobs that use CSI volumes.
local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local csi = require("tests.lib.csi")
local json = require("json")
local test = require("tests.lib.test")

local block, job = cluster.block, cluster.job
local SMALL = { config = confined.SMALL_ROOT }
local SLEEP = "echo up; exec sleep 600"

local function capability(...)
  return block("capability", csi.capability(...))
end

local function stop(agent, name)
  agent:cli({ "job", "stop", "-detach", name })
end

test.case("a job writes to a volume, moves to another node, and reads it back", function()
  local provider, server = csi.provider(), cluster.server()
  provider:round_trip(server, cluster.client(server, SMALL), cluster.client(server, SMALL))
end, 180)

test.case(
  "a volume that was expanded while idle grows when it is mounted, once the provider lets go",
  function()
    cluster.only_drover("Nomad grows only volumes that are mounted")
    local provider, agent = csi.provider(), cluster.single(SMALL)
    provider:deploy(agent, 1)
    csi.create(agent, "v", 'capacity_min = "1MiB"')
    csi.create(agent, "v", 'capacity_min = "2MiB"')
    test.contains(table.concat(select(2, provider:calls()), " "), "ControllerExpandVolume")

    provider:fault("ControllerPublishVolume", "fail FAILED_PRECONDITION it is attached to another node")
    agent:run(job("app", csi.user("v", SLEEP)))
    provider:met("ControllerPublishVolume")
    provider:fault("ControllerPublishVolume")
    agent:wait_allocs("app", "running")
    test.equal(#agent:allocs("app"), 1, "allocations, none of which may fail")
    local calls, names = provider:calls()
    test.equal({ table.unpack(names, #names - 1) }, { "NodePublishVolume", "NodeExpandVolume" })
    test.equal(tonumber(calls[#calls].capacity_range.required_bytes), 2 << 20)
    stop(agent, "app")
    provider:wait_free(agent, "v")
  end
)

test.case(
  "placement follows access modes, topology and a node's limit; a drain takes the plugin last",
  function()
    cluster.only_drover("Nomad counts a claim only once a node has made it")
    local provider, server = csi.provider(), cluster.server()
    local nodes = { cluster.client(server, SMALL), cluster.client(server, SMALL) }
    server:run(job("controller", csi.on(nodes[2]), provider:group({ type = "controller" })))
    local args = { "--zone", "${node.unique.name}", "--max-volumes", "2" }
    server:run(job("nodes", 'type = "system"', provider:group({ type = "node", args = args })))
    local plugin = csi.wait_plugin(server, 1, 2)
    test.equal({ plugin.ControllersExpected, plugin.NodesExpected, #plugin.Allocations }, { 1, 2, 3 })

    -- Readers share a volume with its one writer, and the node's staging of it.
    csi.create(server, "shared", capability("multi-node-single-writer"))
    local writing, reading = { access = "multi-node-single-writer" }, { access = "multi-node-single-writer" }
    reading.request = "read_only = true"
    server:run(job("writer", csi.on(nodes[1]), csi.user("shared", "echo hello >/data/f; " .. SLEEP, writing)))
    confined.output(server, server:wait_allocs("writer", "running")[1], "t", "up")
    local script = "cat /data/f; touch /data/g 2>&1; " .. SLEEP
    server:run(job("readers", csi.on(nodes[2]), csi.user("shared", script, reading, "count = 2")))
    for _, alloc in ipairs(server:wait_allocs("readers", "running", 2)) do
      test.equal(
        confined.output(server, alloc, "t", "up"),
        "hello\ntouch: /data/g: Read-only file system\nup\n"
      )
    end
    local listed = server:get("/v1/volumes?type=csi&node_id=" .. nodes[2].node_id)[1]
    test.equal({ listed.CurrentReaders, listed.CurrentWriters }, { 2, 1 })
    test.contains(
      csi.refusal(server, job("j", csi.user("shared", "true", writing))),
      "available writer claims"
    )
    test.contains(
      csi.refusal(server, job("j", csi.user("shared", "true"))),
      "has no capability single-node-writer"
    )
    test.equal(csi.refusal(server, job("j", csi.user("nothing", "true"))), "missing CSI Volume nothing")
    provider:calls()
    stop(server, "readers")
    stop(server, "writer")
    provider:wait_free(server, "shared")

    -- Three volumes in a zone whose only node takes two.
    local zone = ('topology_request {\nrequired {\ntopology { segments { zone = "%s" } }\n}\n}'):format(
      nodes[1].name
    )
    for index = 0, 2 do
      csi.create(server, ("shard[%d]"):format(index), zone)
    end
    local eval = server:wait_eval(
      server:run(job("shards", csi.user("shard", SLEEP, { request = "per_alloc = true" }, "count = 3")))
    )
    test.contains(json.encode(eval.FailedTGAllocs), "has the maximum number of volumes")
    for _, alloc in ipairs(server:wait_allocs("shards", "running", 2)) do
      test.equal(alloc.NodeID, nodes[1].node_id)
    end
    local elsewhere = job("j", csi.on(nodes[2]), csi.user("shard[2]", "true"))
    test.equal(
      server:cli({ "job", "plan", "-" }, { stdin = elsewhere, code = 1 }).stdout:find("All tasks"),
      nil
    )

    -- A job that waits for a volume starts when the volume is there.
    server:run(job("raw", csi.user("disk", "echo bits >/data; " .. SLEEP, { attachment = "block-device" })))
    csi.create(server, "disk", capability(nil, "block-device"))
    confined.output(server, server:wait_allocs("raw", "running")[1], "t", "up")
    test.equal(provider:read("data/vol-disk/device"), "bits\n")

    provider:fault("NodeUnstageVolume", "hang")
    server:cli({ "node", "drain", "-enable", "-detach", "-yes", nodes[2].node_id })
    provider:met("NodeUnstageVolume")
    server:wait_allocs("raw", "complete")
    for _, alloc in ipairs(server:get("/v1/plugin/csi/store").Allocations) do
      test.equal({ alloc.DesiredStatus, alloc.DesiredTransition.Migrate }, { "run", json.null })
    end
    provider:fault("NodeUnstageVolume")
    provider:wait_free(server, "disk")
    csi.wait_plugin(server, 0, 1)
    test.equal(server:get("/v1/volume/csi/disk").Schedulable, false)
  end,
  120
)

return test.run()
