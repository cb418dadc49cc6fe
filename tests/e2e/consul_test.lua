--- Services, checks and templates, with a real Consul.
local Consul = require("tests.lib.consul")
local cluster = require("tests.lib.cluster")
local jobs = require("tests.lib.consul_jobs")
local test = require("tests.lib.test")

local block, task, wait_equal = cluster.block, cluster.task, jobs.wait_equal

local CONFIG = { config = Consul.FINGERPRINT .. jobs.EAGER }
local STRAY = "_nomad-task-00000000-0000-0000-0000-000000000000-t-gone-"

test.case("services stay in step when either side restarts, and an outage stops no task", function()
  cluster.only_drover("Nomad takes up to a minute to find a stray or a lost service")
  local consul, agent = Consul.start(), cluster.single(CONFIG)
  consul:put("kv/colour", "blue")
  local strict = block("check_restart", "limit = 2", 'grace = "3s"')
  local service = jobs.service("site", jobs.script("well", "true", strict))
  agent:run(jobs.of("web", task("t", nil, Consul.OLD, service, jobs.template('{{ key "colour" }}'))))
  agent:run(
    cluster.job(
      "each",
      'type = "system"',
      cluster.group("g", Consul.OLD, block("service", 'name = "each"'), task("t"))
    )
  )
  agent:run(
    jobs.of(
      "brief",
      block("restart", "attempts = 0", 'mode = "fail"'),
      block("reschedule", "attempts = 0", "unlimited = false"),
      task("t", "echo $$ > $DIR/pid; exec sleep 600", Consul.OLD, jobs.service("brief"))
    )
  )
  local alloc = agent:wait_allocs("web", "running")[1]
  local function seen()
    return {
      consul:checks("site"),
      #consul:instances("each"),
      #consul:instances("brief"),
      #consul:instances("gone"),
    }
  end
  wait_equal(seen, { { well = "passing" }, 1, 1, 0 })
  local created = test.wait_for("the catalogue", function()
    return consul:get("catalog/service/site")[1].CreateIndex
  end)

  local pid = test.wait_for("a pid", function()
    return agent:lines("pid")[1]
  end)
  agent:kill()
  consul:put("agent/service/register", { ID = STRAY, Name = "gone" })
  consul:put("agent/service/register", { Name = "foreign" })
  require("process").run({ "kill", "-KILL", pid })
  agent:start():wait_ready()
  wait_equal(seen, { { well = "passing" }, 1, 0, 0 })
  test.equal(
    { consul:get("catalog/service/site")[1].CreateIndex, #consul:instances("foreign") },
    { created, 1 }
  )

  consul:stop()
  jobs.wait_log(agent, "connection refused")
  agent:kill()
  agent:start():wait_ready()
  agent:wait_eval(agent:put("/v1/job/each/evaluate", { JobID = "each" }).EvalID)
  jobs.wait_rendered(agent, alloc, "blue")
  consul:launch():put("kv/colour", "green")
  wait_equal(seen, { { well = "passing" }, 1, 0, 0 })
  jobs.wait_rendered(agent, alloc, "green")

  consul:stop()
  consul:launch()
  wait_equal(seen, { { well = "passing" }, 1, 0, 0 })
  jobs.undisturbed(agent, "web")
  jobs.undisturbed(agent, "each")
end)

test.case("checks decide restarts and deployments, and a canary has its own tags", function()
  local consul, agent = Consul.start(), cluster.dev(CONFIG)
  local function checked(name, script, rule, ...)
    local update =
      block("update", 'min_healthy_time = "1s"', 'healthy_deadline = "8s"', 'progress_deadline = "20s"')
    agent:run(jobs.of(name, update, jobs.service(name, jobs.script("c", script, rule)), task("t"), ...))
  end
  checked("failing", "exit 2", block("check_restart", "limit = 2", 'grace = "1s"'))
  local lenient = block("check_restart", "limit = 1", 'grace = "1h"', "ignore_warnings = true")
  checked("warned", "exit 1", 'on_update = "ignore_warnings"\n' .. lenient)
  checked("strict", "echo not yet; exit 1", "")
  checked("slow", "sleep 30", "")
  local function versioned(version)
    local service =
      jobs.service("app", 'tags = ["live"]', 'canary_tags = ["new"]', block("canary_meta", 'new = "yes"'))
    local update = block("update", "canary = 1", 'min_healthy_time = "1ms"')
    return jobs.of("app", update, service, task("t", "exec sleep 60" .. version))
  end
  local function tags()
    local found = {}
    for _, each in ipairs(consul:instances("app")) do
      found[each.Tags[1]] = each.Meta.new or "no"
    end
    return found
  end
  agent:run(versioned(1))
  wait_equal(function()
    return agent:get("/v1/job/app/deployment").Status
  end, "successful")
  agent:run(versioned(2))
  wait_equal(tags, { live = "no", new = "yes" })
  test.wait_for("the promotion", function()
    return agent:cli({ "job", "promote", "-detach", "app" })
  end)
  wait_equal(tags, { live = "no" })

  jobs.wait_event(agent, "failing", 'healthcheck: check "c" unhealthy')
  for name, healthy in pairs({ warned = true, strict = false }) do
    wait_equal(function()
      return agent:allocs(name)[1].DeploymentStatus.Healthy
    end, healthy)
  end
  local check = consul:get("health/checks/strict")[1]
  test.equal({ check.Status, check.Output, consul:checks("slow").c }, { "warning", "not yet\n", "critical" })
  jobs.undisturbed(agent, "warned")
end)

--- Each line of a template, and what Nomad renders for it.
-- stylua: ignore
local FUNCTIONS = {
  { '{{ key "/app/a@dc1" }} [{{ key "empty" }}] {{ keyExists "empty" }} {{ keyExists "no" }}', "1 [] true false" },
  { '{{ keyOrDefault "empty" "d" }} {{ keyOrDefault "app/a" "d" }} [{{ key "" }}]', "d 1 []" },
  { '{{ range ls "app" }}{{ .Path }}:{{ .Key }}={{ .Value }};{{ end }} {{ ls "no" | len }}', "app/a:a=1; 0" },
  { '{{ range safeTree "app/" }}{{ .Key }};{{ end }} {{ safeLs "app/sub" | len }}', "a;sub/b; 1" },
  { '{{ tree "app" | explode | toJSON }}', '{"a":"1","sub":{"b":"2"}}' },
  { '{{ range $k, $v := tree "app" | byKey }}{{ $k }}{{ range $v }} {{ .Key }}={{ .Value }}{{ end }}{{ end }}', "sub b=2" },
  { '{{ range service "db" }}{{ .ID }} {{ .Name }} {{ .Node }} {{ .Address }}:{{ .Port }} {{ .Tags }} {{ .ServiceMeta.m }}{{ end }}',
    "db1 db consul 127.0.0.1:1001 [a z] 7" },
  { '{{ range service "db" "any" }}{{ .Address }} {{ .Status }} {{ len .Checks }} {{ .Weights.Passing }};{{ end }}',
    "127.0.0.1 passing 1 1;10.0.0.2 critical 2 1;" },
  { '{{ range service "a.db@dc1~_agent|passing,warning" }}{{ .ID }}{{ end }} {{ range service "db|critical" }}{{ .ID }}{{ end }}', "db1 db2" },
  { '{{ range $k, $v := service "db|any" | byMeta "m|int,n" }}{{ $k }};{{ end }}', "00000__no_n_;00007__no_n_;" },
  { '{{ range $k, $v := service "db|any" | byPort }}{{ $k }}={{ len $v }};{{ end }}', "1001=1;1002=1;" },
  { '{{ range $k, $v := service "db" | byTag }}{{ $k }};{{ end }}', "a;z;" },
  { '{{ range services }}{{ .Name }}{{ .Tags }};{{ end }}', "consul[];db[a z];native[];" },
  { '{{ with node }}{{ .Node.Node }} {{ .Node.Datacenter }}{{ range .Services }} {{ .ID }}{{ end }}{{ end }}', "consul dc1 consul db1 db2 native" },
  { '{{ with node "no" }}{{ if .Node }}there{{ else }}absent{{ end }}{{ end }}', "absent" },
  { '{{ range nodes "@dc1" }}{{ .Node }} {{ .TaggedAddresses.lan }}{{ end }} {{ datacenters }} {{ datacenters true }}', "consul 127.0.0.1 [dc1] [dc1]" },
  { '{{ range connect "native" }}{{ .Port }}{{ end }}', "1003" },
  { '{{ range caRoots }}{{ .Active }} {{ .RootCertPEM | regexMatch "BEGIN CERT" }}{{ end }}', "true true" },
  { '{{ with caLeaf "db" }}{{ .Service }} {{ .PrivateKeyPEM | regexMatch "PRIVATE KEY" }}{{ end }}', "db true" },
}

test.case("templates read keys, services, nodes and certificates", function()
  local consul, agent = Consul.start(), cluster.dev(CONFIG)
  for key, value in pairs({ ["app/a"] = "1", ["app/sub/b"] = "2", ["app/folder/"] = "", empty = "" }) do
    consul:put("kv/" .. key, value)
  end
  consul:put(
    "agent/service/register",
    { ID = "db1", Name = "db", Port = 1001, Tags = { "z", "a" }, Meta = { m = "7" } }
  )
  consul:put(
    "agent/service/register",
    { ID = "db2", Name = "db", Port = 1002, Address = "10.0.0.2", Check = { TTL = "1h" } }
  )
  consul:put("agent/service/register", { Name = "native", Port = 1003, Connect = { Native = true } })
  local lines, wanted = {}, {}
  for position, each in ipairs(FUNCTIONS) do
    lines[position], wanted[position] = each[1], each[2]
  end
  agent:run(jobs.of("all", task("t", nil, jobs.template(table.concat(lines, "\n")))))
  agent:run(jobs.of("safe", task("t", nil, jobs.template('{{ safeLs "later" | len }}'))))
  jobs.wait_rendered(agent, agent:wait_allocs("all", "running")[1], table.concat(wanted, "\n"))
  jobs.wait_event(agent, "safe", "Missing: kv.list(later)")
  consul:put("kv/later/a", "1")
  jobs.wait_rendered(agent, agent:wait_allocs("safe", "running")[1], "1")
end)

return test.run()
