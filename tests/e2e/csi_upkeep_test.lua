--- Looking after CSI plugins and volumes.
local async = require("async")
local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local csi = require("tests.lib.csi")
local duration = require("util.duration")
local files = require("util.files")
local json = require("json")
local tables = require("util.tables")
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

local function refused(agent, spec, verb)
  return agent:cli({ "volume", verb or "create", "-" }, { stdin = spec, code = 1 }).stderr
end

local function claim_states(agent, name)
  return tables.map(agent:get("/v1/volume/csi/" .. name).Claims, function(claim)
    return claim.State
  end)
end

test.case("bad definitions are refused, a claimed volume stays, and no secret is shown", function()
  cluster.only_drover("Nomad asks the plugin to delete a claimed volume, and passes on its words")
  local provider = csi.provider()
  local agent = cluster.single({ acl = true, config = confined.SMALL_ROOT .. 'log_level = "trace"' })
  provider:deploy(agent, 1)
  for spec, problem in pairs({
    [csi.spec("v", 'plugin_id = "../store"')] = 'the plugin id "../store" must not hold a path',
    [csi.spec("v"):gsub('name = "v"', 'name = "a/b"')] = 'the volume name "a/b" must not hold a path',
    [csi.spec("v"):gsub('id = "v"', 'id = "../../v"')] = 'the volume id "../../v" must not hold a path',
    [csi.spec("v", 'plugin_id = "other"')] = "no CSI plugin named: other",
    [csi.spec("v", capability("sometimes"))] = "unknown volume access mode",
    [csi.spec("v", "# no capability")] = "at least one capability",
    [csi.spec("v", 'capacity_min = "2GiB"\ncapacity_max = "1GiB"')] = "less than capacity_min",
    [csi.spec("v", 'clone_id = "vol-none"')] = "NotFound: no source vol-none",
  }) do
    test.contains(refused(agent, spec), problem)
  end
  agent:cli({ "volume", "init", "example.hcl" })
  test.contains(agent:cli({ "volume", "create", "example.hcl" }, { code = 1 }).stderr, "no CSI plugin named")
  for _, id in ipairs({ "a%00b", ("x"):rep(600), "%ff" }) do
    for _, route in ipairs({
      "GET /v1/volume/csi/@",
      "GET /v1/plugin/csi/@",
      "DELETE /v1/volume/csi/@",
      "DELETE /v1/volume/csi/@/delete",
      "DELETE /v1/volume/csi/v/detach?node=@",
      "GET /v1/volumes?type=csi&node_id=@&prefix=@&next_token=@",
      "GET /v1/volumes/snapshot?plugin_id=@",
    }) do
      local response = agent:http(route:gsub("@", { ["@"] = id }):match("(%S+) (.*)"))
      assert(response.status < 500, route .. ": " .. response.body)
    end
  end
  local bad = job("bad", provider:group({ id = "../x" }))
  test.contains(agent:cli({ "job", "run", "-" }, { stdin = bad, code = 1 }).stderr, "not a path")

  local flags = ('mount_options { mount_flags = ["pass=%s-flag"] }'):format(csi.PASSWORD)
  local shown = { csi.create(agent, "v", flags) }
  test.contains(
    refused(agent, csi.spec("v", flags, 'parameters { a = "b" }')),
    "parameters cannot be updated"
  )
  test.contains(refused(agent, (csi.spec("v"):gsub('\nid = "v"', '\nid = "twin"'))), 'the name "v" is taken')
  agent:cli({ "volume", "register", "-" }, { stdin = csi.spec("alias", 'external_id = "vol-v"') })
  local shared = capability("multi-node-reader-only", "block-device")
  test.contains(
    refused(agent, csi.spec("w", 'external_id = "vol-v"', shared), "register"),
    "cannot be shared"
  )

  -- A plugin that quotes what it was given, to a user, in a task's event, and in the log.
  local quote = ("fail INTERNAL %s and pass=%s-flag are wrong"):format(csi.PASSWORD, csi.PASSWORD)
  provider:fault("CreateSnapshot", ("fail INTERNAL %s is wrong"):format(csi.PASSWORD))
  test.contains(
    agent:cli({ "volume", "snapshot", "create", "v", "s" }, { code = 1 }).stderr,
    "[redacted] is wrong"
  )
  provider:fault("NodePublishVolume", quote)
  agent:run(job("once", 'type = "batch"', csi.user("v", "true", nil, require("tests.lib.task_probe").ONCE)))
  local failed = agent:wait_allocs("once", "failed")[1]
  test.contains(json.encode(failed.TaskStates), "[redacted] and pass=[redacted] are wrong")
  provider:fault("NodePublishVolume")
  provider:wait_free(agent, "v")

  agent:run(job("app", csi.user("v", SLEEP)))
  local alloc = agent:wait_allocs("app", "running")[1]
  local status = agent:cli({ "alloc", "status", "-verbose", alloc.ID }).stdout:gsub(" +", " ")
  test.contains(status, "data v store test.csi.example true false flags: [REDACTED]")
  provider:calls()
  local function stays()
    test.contains(agent:cli({ "volume", "delete", "v" }, { code = 1 }).stderr, "volume in use: v")
    test.contains(agent:cli({ "volume", "deregister", "v" }, { code = 1 }).stderr, "volume in use: v")
  end
  stays()
  test.contains(agent:cli({ "volume", "delete", "alias" }, { code = 1 }).stderr, "as another volume")
  test.equal(agent:http("DELETE", "/v1/volume/csi/v?force=true").status, 409)
  test.contains(
    agent:cli({ "volume", "detach", "v", agent.node_id }, { code = 1 }).stderr,
    "volume in use: v"
  )
  test.contains(refused(agent, csi.spec("v")), "mount options cannot be updated while the volume is in use")
  test.contains(refused(agent, csi.spec("v", flags, capability("multi-node-multi-writer"))), "is in use")
  test.equal(provider:calls(), {})
  assert(
    agent
      :cli({ "node", "status", "-verbose", agent.node_id }).stdout
      :find("CSI Volumes\n.-\nv +%a+ +default +store")
  )
  test.contains(agent:cli({ "status", "store" }).stdout, "test.csi.example")
  tables.extend(shown, {
    agent:cli({ "volume", "status", "v" }).stdout,
    agent:cli({ "volume", "status", "-json", "v" }).stdout,
    agent:http("GET", "/v1/volumes?type=csi").body,
  })
  test.equal(agent:http("GET", "/v1/volumes?type=csi&filter=Secrets.password+is+empty").status, 400)

  provider:fault("ControllerUnpublishVolume", ("fail INTERNAL %s is wrong"):format(csi.PASSWORD))
  stop(agent, "app")
  test.wait_for("the watcher to complain", function()
    return agent:log():find("cannot release a claim yet.*%[redacted%] is wrong")
  end)
  test.equal(claim_states(agent, "v"), { "detaching" })
  stays()
  provider:fault("ControllerUnpublishVolume")
  agent:cli({ "volume", "detach", "v", agent.node_id })
  provider:wait_free(agent, "v")

  -- A volume's own namespace decides, not the request's.
  agent:cli({ "namespace", "apply", "other" })
  local token = agent:grant('namespace "default" { policy = "write" }\nplugin { policy = "read" }')
  local volume = tables.merge(agent:get("/v1/volume/csi/v"), { Namespace = "other" })
  test.equal(agent:as(token, "PUT", "/v1/volume/csi/v", { Volumes = { volume } }).status, 403)
  token = agent:grant('plugin { policy = "read" }')
  test.equal(json.decode(agent:as(token, "GET", "/v1/plugin/csi/store").body).Allocations, {})

  provider:calls()
  agent:cli({ "volume", "delete", "-secret", "extra=1", "v" })
  test.equal(provider:calls()[1].secrets, { password = csi.PASSWORD, extra = "1" })
  local stream <close> = assert(agent.client:open("GET", "/v1/event/stream", { index = 1 }))
  local events = ""
  repeat
    events = events .. assert(stream:read())
  until events:find("CSIVolumeDeregistered")
  for _, part in ipairs({
    "CSIVolumeRegistered",
    "CSIVolumeClaim",
    '"State":"released"',
    '"Topic":"CSIPlugin"',
  }) do
    test.contains(events, part)
  end
  for _, text in ipairs(tables.extend(shown, { events, agent:log() })) do
    test.equal(text:find(csi.PASSWORD, 1, true), nil, "a secret")
  end
end, 120)

test.case(
  "counts follow jobs and health, collection passes over what is in use, and idle volumes cost nothing",
  function()
    cluster.only_drover("it times drover, and needs a probe as often as health_timeout")
    local provider, servers = csi.provider(), cluster.servers(2)
    local leader = cluster.leader(servers)
    local follower = servers[servers[1] == leader and 2 or 1]
    local node = cluster.client(servers, SMALL)
    local names = { "a-used", "b-unused", "c-unused" }
    for _, name in ipairs(names) do
      local settings = 'health_timeout = "' .. (name == "c-unused" and "5s" or "1m") .. '"'
      leader:run(
        job(name, provider:group({ id = name, type = "node", args = { "--plain" }, settings = settings }))
      )
    end
    for _, name in ipairs(names) do
      test.equal(csi.wait_plugin(leader, 0, 1, name).NodesExpected, 1)
    end
    test.equal(
      leader:put("/v1/search", { Prefix = "b", Context = "plugins" }).Matches.plugins,
      { "b-unused" }
    )
    test.contains(
      refused(leader, csi.spec("v", 'plugin_id = "a-used"')),
      "has no controller that supports CreateVolume"
    )

    local count = test.sanitized() and 600 or 10000
    local modes = { { AccessMode = "single-node-writer", AttachmentMode = "file-system" } }
    local batches = {}
    for batch = 1, count // 200 do
      batches[batch] = function()
        local volumes = {}
        for position = 1, 200 do
          local id = ("v%d-%d"):format(batch, position)
          volumes[position] =
            { ID = id, PluginID = "a-used", ExternalID = "vol-" .. id, RequestedCapabilities = modes }
        end
        local client <close> = assert(require("sdk").connect({ address = leader.address }))
        assert(client.CSIVolume.Register({ VolumeID = "many", Volumes = volumes }))
      end
    end
    async.all(batches)
    test.equal(
      leader:put("/v1/search", { Prefix = "v1-20", Context = "volumes" }).Matches.volumes,
      { "v1-20", "v1-200" }
    )
    leader:run(job("app", csi.user("v1-1", SLEEP)))
    leader:wait_allocs("app", "running")
    stop(leader, "app")
    provider:wait_free(leader, "v1-1")
    test.equal(select(2, provider:calls()), { "NodePublishVolume", "NodeUnpublishVolume" })
    local again = { ID = "v1-2", PluginID = "a-used", RequestedCapabilities = modes }
    leader:put("/v1/volumes?type=csi", { Volumes = { again } })
    leader:run(job("outlasts", csi.user("v1-2", SLEEP)))
    leader:wait_allocs("outlasts", "running")

    local function ticks()
      local user, system = files
        .read(("/proc/%d/stat"):format(leader.process.pid))
        :match("%) %a" .. (" %S+"):rep(10) .. " (%d+) (%d+)")
      return user + system
    end
    test.wait_for("a second in which the leader uses under 3% of a core", function()
      local before = ticks()
      async.sleep(duration.SECOND)
      return ticks() - before < 3
    end, 10)

    provider:fault("Probe", "fail UNAVAILABLE the array is on fire")
    test.equal(
      csi.wait_plugin(leader, 0, 0, "c-unused").Nodes[node.node_id].HealthDescription,
      "Probe: the array is on fire"
    )
    test.wait_for("the unhealthy plugin to be restarted", function()
      return leader:allocs("c-unused")[1].TaskStates.plugin.Restarts > 0
    end)
    provider:fault("Probe")
    csi.wait_plugin(leader, 0, 1, "c-unused")

    async.all(tables.map(names, function(name)
      return function()
        stop(leader, name)
      end
    end))
    for _, name in ipairs(names) do
      test.wait_for(name .. " to have no instance", function()
        local plugin = leader:get("/v1/plugin/csi/" .. name)
        return not next(plugin.Nodes) and plugin.NodesHealthy == 0 and plugin.NodesExpected == 0
      end)
    end
    -- With no plugin to unpublish it, a volume waits for an operator's word.
    stop(leader, "outlasts")
    test.wait_for("the release to begin", function()
      return claim_states(leader, "v1-2")[1] == "unpublishing"
    end)
    leader:cli({ "volume", "detach", "v1-2", node.node_id })
    test.equal(claim_states(leader, "v1-2"), {})
    follower:cli({ "system", "gc" })
    local left = leader:get("/v1/plugins?type=csi")
    test.equal({ #left, left[1].ID, #leader:get("/v1/volumes?type=csi") }, { 1, "a-used", count })
  end,
  120
)

return test.run()
