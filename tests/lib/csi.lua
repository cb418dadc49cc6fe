--- The CSI test plugin as a job, and what it has seen. tests/lib/csi_plugin/plugin.py describes it.
local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block = cluster.block

local csi = { PYTHON = "/usr/bin/python3", PASSWORD = "hunter2-xyzzy" }
csi.PLUGIN = assert(fs.realpath("tests/lib/csi_plugin/plugin.py"))

local Provider = {}
Provider.__index = Provider

--- The storage behind the plugin. Make it before the agents. A call in a forbidden order fails the case.
function csi.provider()
  confined.need_cgroups()
  if not csi.usable then
    local found = process.run({ csi.PYTHON, "-c", "import grpc, google.protobuf" })
    csi.usable = found and found.code == 0
      or (os.getenv("CI") and error or test.skip)("needs python3-grpcio: run tests/install test")
  end
  local self = setmetatable({ home = test.directory() }, Provider)
  assert(fs.mkdir(self.home .. "/faults") and fs.mkdir(self.home .. "/lost"))
  test.cleanup(function()
    test.equal(self:read("violations"), nil, "forbidden calls")
  end)
  return self
end

function Provider:read(name)
  return (files.read(self.home .. "/" .. name))
end

--- The calls since the last time this was asked, and their names.
function Provider:calls()
  local text, calls, names = self:read("calls") or "", {}, {}
  for line in text:sub((self.seen or 0) + 1):gmatch("[^\n]+") do
    calls[#calls + 1] = json.decode(line)
    names[#calls] = calls[#calls].call
  end
  self.seen = #text
  return calls, names
end

--- What the provider knows of a volume: where it is `attached`, `staged` and `published`.
function Provider:volume(name)
  return json.decode(self:read("state")).volumes["vol-" .. name]
end

--- Has the plugin misbehave on a call; or behave again, with no `action`.
function Provider:fault(call, action)
  os.remove(("%s/faults/%s.met"):format(self.home, call))
  os.remove(self.home .. "/faults/" .. call)
  assert(not action or files.replace(self.home .. "/faults/" .. call, action))
end

--- Waits until a fault is met, and returns the name of the node.
function Provider:met(call)
  return test.wait_for("the plugin to meet the fault in " .. call, function()
    return (self:read(("faults/%s.met"):format(call)) or ""):match(".+")
  end)
end

--- A group that runs the plugin. Options: `id`, `type`, `args`, and `settings` of its `csi_plugin` block.
function Provider:group(options, ...)
  local id, kind = options.id or "store", options.type or "monolith"
  local args = { "-B", csi.PLUGIN, self.home, "--id", id, "--type", kind, "--node", "${node.unique.name}" }
  local task = block(
    'task "plugin"',
    'driver = "raw_exec"',
    block(
      "config",
      ('command = "%s"'):format(csi.PYTHON),
      "args = " .. json.encode(tables.extend(args, options.args))
    ),
    block("csi_plugin", ('id = "%s"\ntype = "%s"'):format(id, kind), options.settings or ""),
    block("resources", "cpu = 100", "memory = 128")
  )
  return cluster.group(kind, block("restart", 'attempts = 99\ndelay = "10ms"\ninterval = "1h"'), task, ...)
end

--- Waits until the plugin has that many healthy controllers and nodes, and returns it.
function csi.wait_plugin(agent, controllers, nodes, id)
  return test.wait_for("the plugin's counts", function()
    local plugin = agent:get("/v1/plugin/csi/" .. (id or "store"))
    test.equal({ plugin.ControllersHealthy, plugin.NodesHealthy }, { controllers, nodes })
    return plugin
  end, 60)
end

--- Runs the plugin on every node, as the job "plugin", and waits for it.
function Provider:deploy(agent, nodes, ...)
  agent:run(cluster.job("plugin", 'type = "system"', self:group({ args = { ... } })))
  return csi.wait_plugin(agent, nodes, nodes)
end

function csi.capability(access, attachment)
  return ('access_mode = "%s"\nattachment_mode = "%s"'):format(
    access or "single-node-writer",
    attachment or "file-system"
  )
end

--- A volume's file. Unless the parts say otherwise, it is for one writer and has the password.
function csi.spec(name, ...)
  local parts = table.concat({ ... }, "\n")
  local function unless_given(word, text)
    return parts:find(word) and "" or text
  end
  return table.concat({
    ('type = "csi"\nid = "%s"\nname = "%s"'):format(name, name),
    unless_given("plugin_id", 'plugin_id = "store"'),
    unless_given("capability", block("capability", csi.capability())),
    unless_given("secrets", block("secrets", ('password = "%s"'):format(csi.PASSWORD))),
    parts,
  }, "\n")
end

function csi.create(agent, name, ...)
  return agent:cli({ "volume", "create", "-" }, { stdin = csi.spec(name, ...) }).stdout
end

--- A group whose task "t" runs a script with the volume at /data. Options: `access`, `attachment`, and
--- `request`, which adds to its `volume` block.
function csi.user(source, script, options, ...)
  options = options or {}
  return cluster.group(
    "g",
    block(
      'volume "data"',
      ('type = "csi"\nsource = "%s"'):format(source),
      csi.capability(options.access, options.attachment),
      options.request or ""
    ),
    confined.task("t", script, nil, block("volume_mount", 'volume = "data"', 'destination = "/data"')),
    ...
  )
end

--- A line for a job or group that keeps it on one agent's node.
function csi.on(agent)
  return block("constraint", 'attribute = "${node.unique.name}"', ('value = "%s"'):format(agent.name))
end

--- The reasons for which a job cannot be placed, as `job plan` shows them.
function csi.refusal(agent, job)
  return agent:cli({ "job", "plan", "-" }, { stdin = job, code = 1 }).stdout:match('Constraint "(.-)":')
end

--- Takes a volume through its life on a server and two clients, of whichever programs they are.
function Provider:round_trip(server, first, second)
  local plugin = self:deploy(server, 2)
  test.equal(
    { plugin.Provider, plugin.Version, plugin.ControllerRequired },
    { "test.csi.example", "1.2.3", true }
  )
  local options = 'mount_options {\nfs_type = "ext4"\nmount_flags = ["noatime"]\n}'
  test.contains(
    csi.create(server, "db", options, 'capacity_min = "1MiB"'),
    "Created external volume vol-db with ID db"
  )
  local script = "cat /data/notes; echo from ${node.unique.name} >>/data/notes; echo done; exec sleep 600"
  server:cli({ "node", "eligibility", "-disable", second.node_id })
  server:run(cluster.job("app", csi.user("db", script, nil, 'update { min_healthy_time = "10ms" }')))
  local alloc = server:wait_allocs("app", "running")[1]
  confined.output(server, alloc, "t", "done")
  local calls, names = self:calls()
  test.equal(names, { "CreateVolume", "ControllerPublishVolume", "NodeStageVolume", "NodePublishVolume" })
  for position = 2, #calls do
    test.equal(calls[position].volume_capability.mount, { fs_type = "ext4", mount_flags = { "noatime" } })
    test.equal(calls[position].secrets, { password = csi.PASSWORD })
  end
  local volume = server:get("/v1/volume/csi/db")
  test.equal({ tables.keys(volume.WriteAllocs), volume.AccessMode }, { { alloc.ID }, "single-node-writer" })
  test.equal(
    csi.refusal(server, cluster.job("rival", csi.user("db", "true"))),
    "CSI volume db has exhausted its available writer claims"
  )
  test.contains(server:cli({ "volume", "deregister", "db" }, { code = 1 }).stderr, "volume in use: db")

  csi.create(server, "db", options, 'capacity_min = "2MiB"')
  test.equal(server:get("/v1/volume/csi/db").Capacity, 2 << 20)
  test.contains(table.concat(select(2, self:calls()), " "), "ControllerExpandVolume NodeExpandVolume")
  test.contains(server:cli({ "volume", "snapshot", "create", "db", "one" }).stdout, "snap-one")

  server:cli({ "node", "eligibility", "-enable", second.node_id })
  server:cli({ "node", "eligibility", "-disable", first.node_id })
  server:cli({ "alloc", "stop", "-detach", alloc.ID })
  local moved = test.wait_for("the job to move", function()
    return tables.find(server:allocs("app", "running"), "NodeID", second.node_id)
  end, 90)
  test.equal(confined.output(server, moved, "t", "done"), ("from %s\ndone\n"):format(first.name))
  -- Nomad's server detaches a volume that its own client could not unpublish.
  local mends = server.kind == "drover" or second.kind == "drover"
  self:fault("NodeUnpublishVolume", mends and "fail INTERNAL not just now" or nil)
  server:cli({ "job", "stop", "-detach", "app" })
  if mends then
    self:met("NodeUnpublishVolume")
    self:fault("NodeUnpublishVolume")
  end
  self:wait_free(server, "db")

  csi.create(server, "copy", 'snapshot_id = "snap-one"')
  test.equal(self:read("data/vol-copy/notes"), ("from %s\n"):format(first.name))
  server:cli({ "volume", "register", "-" }, { stdin = csi.spec("alias", 'external_id = "vol-copy"') })
  test.contains(server:cli({ "volume", "status", "-type", "csi", "-verbose" }).stdout, "vol-copy")
  test.contains(server:cli({ "volume", "snapshot", "list", "-plugin", "store" }).stdout, "snap-one")
  server:cli({ "volume", "snapshot", "delete", "store", "snap-one" })
  server:cli({ "volume", "deregister", "alias" })
  server:cli({ "volume", "delete", "db" })
  test.equal(
    tables.map(server:get("/v1/volumes?type=csi"), function(each)
      return each.ID
    end),
    { "copy" }
  )
  test.equal(fs.list(self.home .. "/data"), { "vol-copy" })
end

--- Waits until neither the servers nor the provider hold anything for a volume.
function Provider:wait_free(agent, name)
  test.wait_for(name .. " to be free", function()
    local volume, held = agent:get("/v1/volume/csi/" .. name), self:volume(name)
    test.equal({ volume.ReadAllocs, volume.WriteAllocs, volume.AccessMode }, { {}, {}, "" })
    test.equal({ held.attached, held.staged, held.published }, { {}, {}, {} })
    return true
  end, 60)
end

return csi
