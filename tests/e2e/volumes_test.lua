local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")
local volumes = require("tests.lib.volumes")

local block, group, job = cluster.block, cluster.group, cluster.job
local mount, request = volumes.mount, volumes.request
local OPEN = block("parameters", 'mode = "0777"')

local function shell(script, ...)
  local result = assert(process.run({ "sh", "-ec", script, "sh", ... }))
  assert(result.code == 0, result.stderr)
end

local function open_directory()
  local directory = test.directory()
  assert(fs.chmod(directory, tonumber("777", 8)))
  return directory
end

test.case("a job writes data, is rescheduled and reads it back, with each kind of volume", function()
  confined.need_cgroups()
  local shelf, static, kept = volumes.shelf(), open_directory(), open_directory()
  local agent =
    cluster.single({ config = confined.SMALL_ROOT .. shelf.config .. volumes.static("static", static) })
  local made = volumes.create(agent, "made", "mkdir", OPEN)
  volumes.create(agent, "external", "shelf")
  local existing = ('node_id = "%s"\nhost_path = "%s"'):format(agent.node_id, kept)
  agent:cli({ "volume", "register", "-" }, { stdin = volumes.spec("registered", "", existing) })
  local requests, mounts = "", ""
  for _, name in ipairs({ "static", "made", "external", "registered" }) do
    requests = requests .. request(name, name, name == "made" and "sticky = true" or "")
    mounts = mounts .. mount(name, "/v/" .. name)
  end
  local script =
    "for v in /v/*; do echo $NOMAD_ALLOC_ID >> $v/log; done; echo $(cat /v/*/log); exec sleep 600"
  agent:run(job("db", group("g", requests, confined.task("t", script, nil, mounts))))
  local first = agent:wait_allocs("db", "running")[1]
  confined.output(agent, first, "t")

  test.contains(agent:cli({ "volume", "status", "-type=host", "made" }).stdout, first.ID:sub(1, 8))
  test.contains(agent:cli({ "alloc", "status", first.ID }).stdout, "Host Volumes:")
  test.contains(
    agent:cli({ "volume", "delete", "-type=host", "-force", made.ID }, { code = 1 }).stderr,
    "in use"
  )
  agent:cli({ "alloc", "stop", "-detach", first.ID })
  local second = test.wait_for("a replacement", function()
    local alloc = agent:allocs("db", "running")[1]
    return alloc.ID ~= first.ID and alloc
  end)
  test.equal(confined.output(agent, second, "t"), (first.ID .. " " .. second.ID):rep(4, " ") .. "\n")

  local claim = agent:get("/v1/volumes/claims?job_id=db")[1]
  test.equal({ claim.VolumeID, claim.VolumeName, claim.TaskGroupName }, { made.ID, "made", "g" })
  test.contains(agent:cli({ "volume", "claim", "list", "-job=db" }).stdout, claim.ID:sub(1, 8))
  agent:cli({ "volume", "claim", "delete", "-y", claim.ID })
  test.equal(#agent:get("/v1/volumes/claims"), 0)
  local found = agent:put("/v1/search", { Context = "host_volumes", Prefix = made.ID:sub(1, 8) })
  test.equal(found.Matches.host_volumes, { made.ID })

  agent:cli({ "job", "stop", "-detach", "db" })
  agent:wait_allocs("db", "complete", 2)
  for _, volume in ipairs(agent:get("/v1/volumes?type=host")) do
    agent:cli({ "volume", "delete", "-type=host", volume.ID })
  end
  test.equal({ fs.stat(made.HostPath) ~= nil, fs.stat(kept .. "/log") ~= nil }, { false, true })
  local events <close> =
    assert(agent.client:open("GET", "/v1/event/stream", { topic = "HostVolume:made", index = "1" }))
  local seen = ""
  while not seen:find("HostVolumeDeleted") do
    seen = seen .. assert(events:read())
  end
  test.contains(seen, "HostVolumeRegistered")
end, 120)

test.case("a mount is read-only, reaches into the host's directories and propagates as it is told", function()
  cluster.only_drover("Nomad would copy gigabytes for the usual root")
  confined.need_cgroups()
  local data = test.directory()
  shell('mount -t tmpfs -o mode=777 data "$1"; mount --make-shared "$1"; mkdir "$1/in" "$1/out"', data)
  test.cleanup(function()
    shell('umount -R "$1"', data)
  end)
  local agent = cluster.dev({
    config = volumes.static("data", data)
      .. volumes.static("sealed", data, "read_only = true")
      .. 'client { options = { "user.denylist" = "none" } }\nplugin "exec" { config { allow_caps = ["all"] } }',
  })
  local requests = request("v", "data") .. request("sealed", "sealed", "read_only = true")
  local mounts = mount("v", "/etc/app/data")
    .. mount("v", "${NOMAD_TASK_DIR}/ro", "read_only = true")
    .. mount("sealed", "sealed")
    .. mount("v", "/slave", 'propagation_mode = "host-to-task"')
    .. mount("v", "/both", 'propagation_mode = "bidirectional"')
  local script =
    [[for v in /etc/app/data /local/ro /sealed; do touch $v/x 2>/dev/null && echo rw || echo ro; done
    test -s /etc/passwd && mount -t tmpfs a /slave/out && touch /slave/out/private
    mount -t tmpfs b /both/out && touch /both/out/shared && touch /both/started
    until test -e /slave/in/late; do sleep 0.02; done; ls /etc/app/data/in /both/in; echo end]]
  local task = confined.task("t", script, 'cap_add = ["sys_admin"]', mounts, 'user = "root"')
  agent:run(job("j", 'type = "batch"', group("g", requests, task)))
  test.wait_for("the task's mount", function()
    return fs.stat(data .. "/started")
  end)
  test.equal(fs.list(data .. "/out"), { "shared" })
  shell('mount -t tmpfs late "$1/in"; touch "$1/in/late"', data)
  local alloc = agent:wait_allocs("j", "complete")[1]
  test.equal(
    confined.output(agent, alloc, "t", "end"),
    "rw\nro\nro\n/both/in:\nlate\n\n/etc/app/data/in:\nend\n"
  )

  for name, case in pairs({
    climbs = { mount("v", "/a/../../b"), 'holds ".."' },
    twice = { mount("v", "/a") .. mount("sealed", "/a/"), 'another volume is mounted at "/a"' },
    sealed = { mount("sealed", "/a", 'propagation_mode = "bidirectional"'), "not read-only" },
  }) do
    local failed = confined.batch(agent, name, "failed", requests, confined.task("t", "true", nil, case[1]))
    test.contains(confined.messages(agent, failed), case[2])
  end
end)

test.case("a bad volume or a failing plugin gives a clear error, and leaves nothing", function()
  cluster.only_drover("Nomad lets a name hold a path, and has other words")
  local shelf = volumes.shelf()
  local config = 'log_level = "debug"\n' .. shelf.config .. volumes.static("static", shelf.directory)
  local agent = cluster.dev({ config = config })
  local function refusal(command, ...)
    return agent:cli({ "volume", command, "-" }, { stdin = volumes.spec(...), code = 1 }).stderr
  end
  local here = ('node_id = "%s"'):format(agent.node_id)
  for problem, case in pairs({
    ['name "../x" must not hold a path'] = { "../x", "shelf" },
    ['name ".." must not hold a path'] = { "..", "shelf" },
    ['plugin_id "../shelf" must not hold a path'] = { "v", "../shelf", here },
    ["missing plugin_id"] = { "v", "" },
    ['no host volume plugin "absent"'] = { "v", "absent", here },
    ["already exists on node"] = { "static", "shelf", here },
    ["1 have a volume of that name"] = { "static", "shelf" },
    ["no node meets constraints"] = {
      "v",
      "shelf",
      block("constraint", 'attribute = "${meta.x}"', 'value = "1"'),
    },
    ["is not a valid version range"] = {
      "v",
      "shelf",
      block("constraint", 'attribute = "${meta.x}"', 'version = "x"'),
    },
    ['node pool "far" does not exist'] = { "v", "shelf", 'node_pool = "far"' },
    ['no such namespace "far"'] = { "v", "shelf", 'namespace = "far"' },
    ["must be larger than capacity_min"] = { "v", "shelf", 'capacity_min = "2G"', 'capacity_max = "1G"' },
    ["invalid access mode"] = { "v", "shelf", block("capability", 'access_mode = "multi-node-reader-only"') },
    ['unknown mkdir parameter: "size"'] = { "v", "mkdir", block("parameters", 'size = "1"') },
    ['"9" is not an octal mode'] = { "v", "mkdir", block("parameters", 'mode = "9"') },
  }) do
    test.contains(refusal("create", table.unpack(case)), problem)
  end
  test.contains(refusal("register", "v", "", here, 'host_path = "/absent"'), "could not verify host path")
  test.equal(shelf:calls(""), 0)
  for problem, script in pairs({
    ['plugin "shelf": the shelf is full'] = [[echo '{"error": "the shelf is full"}'; exit 1]],
    ["exit status 3"] = "exit 3",
    ["exit status 1 (its stderr ends: no disk)"] = "echo no disk >&2; exit 1",
    ["did not print a JSON object (its stdout ends: garbage)"] = "echo garbage; exit",
    ['did not print an absolute "path"'] = [[echo '{"path": 7}'; exit]],
    ["not a whole number"] = [[echo '{"path": "/x", "bytes": "many"}'; exit]],
    ["more than 1 MiB"] = "exec yes",
  }) do
    shelf:before("create", script)
    test.contains(refusal("create", "v", "shelf"), problem)
  end
  test.equal(#agent:get("/v1/volumes?type=host"), 0)
  assert(agent:log():find("shelf create.-no disk"), "a plugin's output is in the debug log")

  shelf:before("create", "sleep 600 &") -- as a plugin that leaves a daemon does
  local volume = volumes.create(agent, "v", "shelf")
  shelf:before("delete", [[echo '{"error": "it is stuck"}'; exit 1]])
  test.contains(agent:cli({ "volume", "delete", "-type=host", "v" }, { code = 1 }).stderr, "it is stuck")
  test.equal(volumes.find(agent, "v").State, "ready")
  assert(shelf:has(volume))

  for _, flags in ipairs({ {}, { "-json" } }) do
    agent:cli(tables.extend({ "volume", "init", "-type=host" }, flags))
    local id =
      agent:cli({ "volume", "create", flags[1] and "volume.json" or "volume.hcl" }).stdout:match("ID (%S+)")
    agent:cli({ "volume", "delete", "-type=host", id })
  end
end)

test.case("a plugin that hangs is killed with its children", function()
  local path = test.directory() .. "/pid"
  local script = ("sleep 600 & echo $! > %s; wait"):format(path)
  local call = { env = { PATH = os.getenv("PATH") }, patience = require("util.duration").SECOND }
  test.fails("it took more than 1s", require("client.plugin_program")({ "sh", "-c", script }, call))
  test.wait_for("its child to end", function()
    return not cluster.is_running(files.read(path):match("%d+"))
  end)
end)

for _, pair in ipairs({ { "drover", "nomad" }, { "nomad", "drover" } }) do
  test.case(("a server of %s's keeps volumes on a client of %s's"):format(pair[1], pair[2]), function()
    cluster.only_drover("it chooses its own agents")
    confined.need_cgroups()
    local shelf, server = volumes.shelf(), cluster.server({ program = pair[1] })
    local config = confined.SMALL_ROOT .. shelf.config .. volumes.static("static", open_directory())
    local client = cluster.client(server, { program = pair[2], config = config })
    local existing = { Name = "own", NodeID = client.node_id, HostPath = open_directory() }
    local own = server:put("/v1/volume/host/register", { Volume = existing }).Volume
    local volume = volumes.create(server, "data", "shelf")
    test.equal({ volume.CapacityBytes, volume.HostPath }, { 5, shelf.directory .. "/" .. volume.ID })
    local requests = request("a", "data") .. request("b", "static") .. request("c", "own")
    local mounts = mount("a", "/a") .. mount("b", "/b") .. mount("c", "/c")
    confined.batch(
      server,
      "j",
      "complete",
      requests,
      confined.task("t", "echo hi | tee /a/x /b/x /c/x", nil, mounts)
    )
    test.equal(
      { files.read(volume.HostPath .. "/x"), (files.read(own.HostPath .. "/x")) },
      { "hi\n", "hi\n" }
    )
    shelf:before("create", [[echo '{"error": "the shelf is full"}'; exit 1]])
    local failed = server:cli(
      { "volume", "create", "-" },
      { stdin = volumes.spec("more", "shelf"), code = 1 }
    )
    test.contains(failed.stderr, "the shelf is full")
    server:api("DELETE", "/v1/volume/host/" .. volume.ID)
    server:api("DELETE", "/v1/volume/host/" .. own.ID)
    test.equal({ shelf:has(volume), #server:get("/v1/volumes?type=host") }, { false, 0 })
  end, 120)
end

return test.run()
