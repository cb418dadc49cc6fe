--- Moving from a real Nomad cluster.
local Pki = require("tests.lib.pki")
local Reader = require("tests.lib.reader")
local Vault = require("tests.lib.vault")
local async = require("async")
local cluster = require("tests.lib.cluster")
local csi = require("tests.lib.csi")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local mesh = require("tests.lib.mesh")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

--- Returns the outcomes by kind and name, and the notes.
local function importer(from, to, flags)
  return function(code, ...)
    local command = tables.extend({ "operator", "import", "-json", "-from=" .. from.address, ... }, flags)
    local env = { DROVER_IMPORT_TOKEN = (from.cli_env or {}).NOMAD_TOKEN }
    local outcomes, notes = {}, {}
    for _, row in
      ipairs(json.decode(to:cli(command, { code = code, env = env, program = cluster.DROVER }).stdout))
    do
      local name = row.Kind .. " " .. row.Name:gsub(" %(%x+%)$", "")
      outcomes[name], notes[name] = row.Outcome, row.Note
    end
    return outcomes, notes
  end
end

test.case("settings, secrets and jobs are copied once, and what cannot be is listed", function()
  cluster.only_drover("it is drover's command")
  local old, new = cluster.server({ program = "nomad", acl = true }), cluster.server({ acl = true })
  local import = importer(old, new)
  old:put("/v1/namespace", { Name = "shop", Description = "é", Meta = { owner = "ann" } })
  old:put("/v1/node/pools", { Name = "gpu", Description = "fast" })
  old:put("/v1/acl/policy/read", { Name = "read", Rules = 'namespace "shop" { policy = "read" }' })
  old:put("/v1/acl/role", { Name = "viewer", Policies = { { Name = "read" } } })
  old:put("/v1/var/db/main?namespace=shop", { Items = { password = "a\nb" } })
  local source = job(
    "web",
    'namespace = "shop"\nnode_pool = "gpu"',
    group("g", block("scaling", "max = 3"), task("t", "true"))
  )
  old:cli({ "job", "run", "-detach", "-" }, { stdin = source, program = old.program })
  old:run(job("mail", 'type = "batch"\nparameterized {}', group("g", task("t", "true"))))
  old:run(job("queued", 'type = "batch"', group("g", task("t", "true"))))
  old:run(job("retired", group("g", task("t", "true"))))
  old:api("DELETE", "/v1/job/retired")

  local wanted = {
    ["namespaces default"] = "unchanged",
    ["namespaces shop"] = "created",
    ["node-pools gpu"] = "created",
    ["policies read"] = "created",
    ["roles viewer"] = "created",
    ["variables shop/db/main"] = "created",
    ["jobs shop/web"] = "created",
    ["jobs default/mail"] = "created",
    ["jobs default/retired"] = "created",
    ["jobs default/queued"] = "left",
    ["logins token Bootstrap Token"] = "left",
  }
  test.equal(import(0, "-dry-run"), wanted)
  test.equal({ #new:get("/v1/namespaces"), #new:get("/v1/jobs?namespace=*") }, { 1, 0 })
  test.equal(import(0), wanted)
  test.equal(new:get("/v1/var/db/main?namespace=shop").Items, { password = "a\nb" })
  test.equal(new:get("/v1/acl/role/name/viewer").Policies, { { Name = "read" } })
  test.equal(new:get("/v1/job/web/submission?namespace=shop&version=0").Source, source)
  test.equal(
    { new:get("/v1/job/web?namespace=shop").NodePool, new:get("/v1/job/retired").Stop },
    { "gpu", true }
  )
  for name, outcome in pairs(wanted) do
    wanted[name] = outcome == "created" and "unchanged" or outcome
  end
  test.equal(import(0), wanted)

  old:put("/v1/var/db/main?namespace=shop", { Items = { password = "c" } })
  old:cli({ "job", "run", "-detach", "-" }, { stdin = source:gsub("max = 3", "max = 4") })
  local changed = { ["variables shop/db/main"] = "kept", ["jobs shop/web"] = "kept" }
  test.equal(import(0), tables.merge(wanted, changed))
  test.equal(import(0, "-overwrite", "-job=web"), { ["jobs shop/web"] = "updated" })
  test.equal(import(0, "-overwrite", "-only=variables"), { ["variables shop/db/main"] = "updated" })
  test.equal(import(0), wanted)
  test.equal(import(1, "-job=absent"), { ["jobs absent"] = "failed" })
  local refusal = new:cli(
    { "operator", "import", "-from=" .. old.address },
    { code = 1, program = cluster.DROVER }
  )
  test.contains(refusal.stderr, "must be a management token")
end)

test.case(
  "over mutual TLS, jobs for Consul, Connect and Vault arrive as they are, with any warning",
  function()
    cluster.only_drover("it is drover's command")
    local identity = 'aud = ["consul.io"]\nttl = "1h"'
    local config = Vault.config({ address = "http://127.0.0.1:8200" })
      .. block(
        "consul",
        "auto_advertise = false",
        "server_auto_join = false",
        block("service_identity", identity),
        block("task_identity", identity)
      )
    local pki = Pki.new()
    local old =
      cluster.server(pki:agent("server", nil, { program = "nomad", config = pki:block("server") .. config }))
    local new, cert, key = cluster.server({ config = config }), pki:pair("cli")
    local import = importer(old, new, {
      "-from-ca-cert=" .. pki.ca,
      "-from-client-cert=" .. cert,
      "-from-client-key=" .. key,
      "-from-tls-server-name=localhost",
    })
    local reader = task(
      "t",
      nil,
      block("vault"),
      block("consul"),
      Vault.template('{{ key "a" }}', "local/a"),
      block("service", 'name = "plain"')
    )
    local jobs = {
      secretive = job("secretive", group("g", reader)),
      sidecar = mesh.job(
        "sidecar",
        mesh.BRIDGE,
        mesh.service("sidecar_service {}", { more = mesh.exposed_check() }),
        mesh.TASK
      ),
      transparent = mesh.job(
        "transparent",
        mesh.BRIDGE,
        mesh.service("sidecar_service { proxy { transparent_proxy {} } }"),
        mesh.TASK
      ),
      gateway = mesh
        .job("gateway", mesh.BRIDGE, mesh.service("gateway { mesh {} }", { port = "w" }))
        :gsub('"bridge"', '%0\nport "w" {}'),
      foreign = job("foreign", group("g", (task("t"):gsub("raw_exec", "virt")))),
      nightly = job(
        "nightly",
        'type = "batch"',
        block("periodic", 'crons = ["@yearly"]'),
        group("g", task("t"))
      ),
    }
    for _, text in pairs(jobs) do
      old:run(text)
    end
    for _, step in ipairs({ { "created", "-dry-run" }, { "created" }, { "unchanged" } }) do
      local outcomes, notes = import(0, "-only=jobs", step[2])
      for name in pairs(jobs) do
        test.equal(outcomes["jobs default/" .. name], step[1], name)
      end
      test.contains(
        notes["jobs default/foreign"],
        step[1] == "created" and "drivers that are not built in" or ""
      )
    end
    for name in pairs(jobs) do
      test.equal(
        mesh.sparse(new:get("/v1/job/" .. name).TaskGroups),
        mesh.sparse(old:get("/v1/job/" .. name).TaskGroups),
        name
      )
    end
    old:api("DELETE", "/v1/job/nightly?purge=true")
    test.contains(
      select(2, import(0))["jobs default/nightly"],
      "it is gone there, and its schedule is off here"
    )
    local command = { "operator", "import", "-from=" .. old.address }
    test.contains(new:cli(command, { code = 1, program = cluster.DROVER }).stderr, "certificate")
  end
)

test.case("a CSI volume is copied only when no job there can claim it, under any of its IDs", function()
  cluster.only_drover("it is drover's command")
  local provider = csi.provider()
  local old, new = cluster.single({ program = "nomad" }), cluster.single()
  local import = importer(old, new)
  provider:deploy(old, 1)
  for _, name in ipairs({ "data", "free", "each[0]" }) do
    csi.create(old, name, "# secrets")
  end
  old:cli(
    { "volume", "register", "-" },
    { stdin = csi.spec("alias", 'external_id = "vol-data"', "# secrets") }
  )
  -- Neither is placed, as while its node is drained, so Nomad has no claim.
  old:run(job("db", 'datacenters = ["none"]', csi.user("data", "true")))
  old:run(job("shards", 'datacenters = ["none"]', csi.user("each", "true", { request = "per_alloc = true" })))
  local function volumes(data, each, free)
    local outcomes, notes = import(0, "-only=volumes")
    test.equal(outcomes, {
      ["volumes default/data"] = data,
      ["volumes default/alias"] = data,
      ["volumes default/each[0]"] = each,
      ["volumes default/free"] = free,
    })
    return notes["volumes default/data"]
  end
  volumes("waiting", "waiting", "waiting")
  import(0, "-job=plugin")
  csi.wait_plugin(new, 1, 1)
  test.contains(volumes("waiting", "waiting", "created"), "the job db asks for it there")
  old:api("DELETE", "/v1/job/db")
  volumes("created", "waiting", "unchanged")
  test.equal(new:get("/v1/volume/csi/data").ExternalID, "vol-data")
  old:run(job("db", 'datacenters = ["none"]', csi.user("data", "true")))
  test.contains(volumes("unchanged", "waiting", "unchanged"), "both clusters can mount it")
end, 120)

test.case("by the manual's steps, a service stays up, data follows, and nothing runs twice", function()
  cluster.only_drover("it is drover's command")
  local home = test.directory()
  local old, new = cluster.server({ program = "nomad", acl = true }), cluster.server({ acl = true })
  local import, nodes = importer(old, new), {}
  for number = 1, 2 do
    nodes[number] = cluster.client(old, { program = "nomad", name = "node" .. number, acl = true })
  end
  local spread = block("constraint", "distinct_hosts = true")
  old:run(
    job("web", spread, group("g", "count = 2", task("t", ("echo $$ >>%s/pids; exec sleep 600"):format(home))))
  )
  old:run(job("once", 'type = "batch"', group("g", task("t", ("echo ran >>%s/once"):format(home)))))
  local every_second = block("periodic", 'crons = ["*/2 * * * * * *"]')
  old:run(
    job(
      "tick",
      'type = "batch"',
      every_second,
      group("g", task("t", ("echo $NOMAD_JOB_ID >>%s/ticks"):format(home)))
    )
  )
  local spec = 'type = "host"\nname = "data"\nplugin_id = "mkdir"\n'
    .. block("constraint", 'attribute = "${node.unique.name}"', 'value = "node1"')
    .. block("capability", 'access_mode = "single-node-writer"', 'attachment_mode = "file-system"')
  old:cli({ "volume", "create", "-" }, { stdin = spec })
  local path = old:get("/v1/volume/host/" .. old:get("/v1/volumes?type=host")[1].ID).HostPath
  old:wait_allocs("web", "running", 2)
  old:wait_allocs("once", "complete")

  local function lines(name)
    local found = {}
    for line in (files.read(home .. "/" .. name) or ""):gmatch("[^\n]+") do
      found[#found + 1] = line
    end
    return found
  end
  test.wait_for("the service and a launch", function()
    return lines("pids")[2] and lines("ticks")[1]
  end)
  local outages = 0
  local _ <close> = async.spawn(function()
    while true do
      outages = outages + (tables.filter(lines("pids"), cluster.is_running)[1] and 0 or 1)
      async.sleep(10 * duration.MILLISECOND)
    end
  end)

  local page = Reader.open("docs/moving.md", "The steps")
  assert(fs.symlink(old.program, page.directory .. "/build/nomad"))
  local function shows(said, name, outcome)
    assert(said:find(("default/%s[%%x ()]+ %s"):format(name, outcome)), said)
  end
  local function hand_over(number, drain)
    local node = nodes[number]
    drain(page, "node drain", { NODE_ID = node.node_id, ["5m"] = "1s" })
    test.wait_for("the old copy to end", function()
      return #tables.filter(lines("pids"), cluster.is_running) == 1
    end)
    node:stop()
    cluster.client(new, { name = node.name, acl = true })
    new:wait_allocs("web", "running", number)
    test.wait_for("the new copy", function()
      return lines("pids")[2 + number]
    end)
  end

  page:run("NOMAD_ADDR", { ["http://nomad.example:4646"] = old.address, NOMAD_SECRET = old.token })
  local to_itself = "DROVER_IMPORT_TOKEN=$NOMAD_TOKEN drover operator import -from=$NOMAD_ADDR/"
  test.contains(page:shell(to_itself, 1), "set DROVER_ADDR")
  page:run("DROVER_ADDR", { ["http://drover.example:4646"] = new.address, DROVER_SECRET = new.token })
  page:run("DROVER_IMPORT_TOKEN")
  shows(page:run("-dry-run"), "web", "created")
  test.equal(new:get("/v1/jobs"), {})
  local said = page:run("import")
  shows(said, "once", "left")
  shows(said, "data", "waiting")
  test.contains(said, "its schedule is off here")

  hand_over(1, page.run)
  shows(page:run("import"), "data", "created")

  test.equal(new:get("/v1/jobs?prefix=tick/"), {})
  page:run("job stop", { JOB = "tick" })
  shows(page:run("import"), "tick", "updated")
  hand_over(2, page.again)
  shows(page:again("import"), "data", "unchanged")

  test.equal(new:get("/v1/volume/host/" .. new:get("/v1/volumes?type=host")[1].ID).HostPath, path)
  test.wait_for("a launch here", function()
    return tables.set(lines("ticks"))[(new:get("/v1/jobs?prefix=tick/")[1] or {}).ID]
  end)
  local outcomes = import(0)
  test.equal({ outcomes["jobs default/web"], outcomes["jobs default/tick"] }, { "unchanged", "unchanged" })
  for _, launch in ipairs(new:get("/v1/jobs?prefix=tick/")) do
    test.equal(old:http("GET", "/v1/job/" .. launch.ID).status, 404, launch.ID .. " in Nomad")
  end
  test.equal({ outages, lines("once") }, { 0, { "ran" } })
end, 120)

return test.run()
