--- What a task can ask of the cluster with its identity: over the Task API, and in templates.
local cluster = require("tests.lib.cluster")
local confined = require("tests.lib.confined")
local files = require("util.files")
local identity = require("tests.lib.identity")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task
local line, path_of, task_api = identity.line, identity.path_of, identity.task_api

local EXPOSED = block("identity", "env = true", "file = true")

test.case("the Task API admits a live identity and nothing else, also without ACLs", function()
  local agent = cluster.dev()
  local script = "echo $NOMAD_TOKEN >$DIR/$NOMAD_JOB_ID; exec sleep 600"
  agent:run(job("web", group("g", task("t", script, EXPOSED))))
  agent:run(job("gone", group("g", task("t", script, EXPOSED))))
  local ask = task_api(agent, agent:wait_allocs("web", "running")[1], "t")
  local token, ended = line(agent, "web"), line(agent, "gone")
  agent:wait_allocs("gone", "running")
  agent:cli({ "job", "stop", "-detach", "gone" })
  agent:wait_allocs("gone", "complete")

  test.equal(ask("POST", "/v1/client/metadata", token, '{"Meta": {"from": "task"}}').status, 200)
  test.equal(agent:get("/v1/client/metadata").Meta.from, "task")
  test.equal(ask("GET", "/v1/agent/health").status, 401)
  cluster.only_drover("without ACLs, Nomad takes any token")
  local introduction = agent:api("POST", "/v1/acl/identity/client-introduction-token", {}).JWT
  local resigned = token:match("^.*%.") .. ended:match("[^.]*$")
  for _, bad in ipairs({
    "word",
    "anonymous",
    require("core.sys").uuid(),
    "a.b.c",
    resigned,
    ended,
    introduction,
  }) do
    test.equal(ask("GET", "/v1/agent/health", bad).status, 403, bad)
  end
end)

identity.pairings("with ACLs a task reads its own variables and any service", function(servers, clients)
  local config = block("client", block("template", block("wait", 'min = "50ms"', 'max = "200ms"')))
  local server = cluster.server({ program = servers, acl = true })
  local client = cluster.client(server, { program = clients, acl = true, config = config })
  for _, path in ipairs({ "nomad/jobs", "other" }) do
    server:put("/v1/var/" .. path, { Items = { k = "v" } })
  end
  local text =
    '{{ with nomadVar "nomad/jobs" }}{{ .k }}{{ end }}[{{ range nomadService "db" }}{{ .Name }}{{ end }}]'
  local template =
    block("template", "data = " .. json.encode(text), 'destination = "local/out"', 'change_mode = "noop"')
  local allocs = {}
  for _, name in ipairs({ "first", "second" }) do
    server:run(job(name, group("g", task("t", nil, template, name == "second" and EXPOSED or ""))))
    allocs[name] = server:wait_allocs(name, "running")[1]
  end
  local ask = task_api(client, allocs.second, "t")
  local token = files.read(path_of(client, allocs.second, "t/secrets/nomad_token"))
  local statuses = tables.map({ "var/nomad/jobs", "services", "var/other", "jobs" }, function(path)
    return ask("GET", "/v1/" .. path, token).status
  end)
  test.equal(statuses, { 200, 200, 403, 403 })
  test.equal(ask("GET", "/v1/jobs?filter=Stop+==+false", server.token).status, 200)

  -- The two share a query for the service, which must not end with the one that began it.
  server:cli({ "job", "stop", "-detach", "first" })
  server:wait_allocs("first", "complete")
  server:run(job("db", group("g", block("service", 'name = "db"', 'provider = "nomad"'), task("t"))))
  test.wait_for("the service in the template", function()
    return files.read(path_of(client, allocs.second, "t/local/out")) == "v[db]"
  end)
end)

test.case("a confined task reaches the socket, also after a restart of the agent", function()
  confined.need_cgroups()
  local server, programs = cluster.server(), tables.set(confined.files_of("/usr/bin/curl"))
  local lines = tables.map(tables.keys(programs), function(path)
    return confined.BUSYBOX:find(('"%s" ='):format(path), 1, true) and ""
      or ('"%s" = "%s"'):format(path, path)
  end)
  local root = block("chroot_env", confined.BUSYBOX, '"/etc/passwd" = "/etc/passwd"', table.unpack(lines))
  local client = cluster.client(server, { config = block("client", root) })
  local script = [[while :; do /usr/bin/curl -s --unix-socket "$(echo $NOMAD_UNIX_ADDR | cut -c8-)" \
    -H "X-Nomad-Token: $(cat /secrets/nomad_token)" localhost/v1/client/metadata; sleep 0.1; done]]
  server:run(job("web", group("g", confined.task("t", script, "", EXPOSED))))
  local alloc = server:wait_allocs("web", "running")[1]
  local function reads(value)
    client:api("POST", "/v1/client/metadata", { Meta = { mark = value } })
    test.wait_for("the task to read " .. value, function()
      return files.read(path_of(client, alloc, "alloc/logs/t.stdout.0")):find(value, 1, true)
    end)
  end
  reads("first-agent")
  client:stop()
  client:start()
  reads("second-agent")
end)

return test.run()
