--- How tasks get at secrets: variables in templates, and `secret` blocks.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local ONCE = block("restart", "attempts = 0") .. block("reschedule", "attempts = 0", "unlimited = false")
local QUICK = block("client", block("template", block("wait", 'min = "50ms"', 'max = "200ms"')))

local PLUGIN = [[#!/bin/sh
case $1:$2 in
fingerprint:) echo '{"type": "secrets", "version": "0.0.1"}' ;;
fetch:refused) echo '{"result": {}, "error": "no such thing"}' ;;
fetch:crash) echo 'hunter2'; exit 3 ;;
*) echo "{\"result\": {\"all\": \"$2 $CPI_OPERATION $GIVEN $NOMAD_JOB_ID\"}}" ;;
esac
]]

local function template(data, ...)
  return block("template", "data = " .. json.encode(data), 'destination = "local/out"', 'splay = "0s"', ...)
end

local function secret(name, provider, path, ...)
  return block(('secret "%s"'):format(name), ("provider = %q\npath = %q"):format(provider, path), ...)
end

local function wait_file(agent, alloc, name, want)
  test.wait_for(name .. " to be as expected", function()
    test.equal(files.read(("%s/alloc/%s/t/%s"):format(agent.data_dir, alloc.ID, name)), want)
    return true
  end)
end

--- Waits until an event of the job's task holds the text, and returns all its events as JSON.
local function wait_event(agent, name, text)
  return test.wait_for(("an event of %s"):format(name), function()
    local events = agent:allocs(name)[1].TaskStates.t.Events
    test.contains(
      table.concat(
        tables.map(events, function(event)
          return event.DisplayMessage
        end),
        "\n"
      ),
      text
    )
    return json.encode(events)
  end)
end

local RENDERED = {
  { "{{ .a }} {{ .a.Key }} {{ .a.Value | toUpper }} [{{ .none }}{{ .none.Value }}]", "one a ONE []" },
  { '{{ index . "b.c" }} {{ len . }} {{ printf "%s %q" .a .a }}', 'two 2 one "one"' },
  { "{{ .Keys }} {{ .Values }} {{ .Tuples }}", "[a b.c] [one two] [{a one} {b.c two}]" },
  { "{{ range .Tuples }}{{ .K }}={{ .V }};{{ end }}", "a=one;b.c=two;" },
  { "{{ range $k, $v := . }}{{ $k }}={{ $v }};{{ end }}", "a=one;b.c=two;" },
  { "{{ . }} {{ toJSON . }}", 'map[a:one b.c:two] {"a":"one","b.c":"two"}' },
  { "{{ .Metadata }} {{ .Metadata.Namespace }} {{ .Parent.Items.a }}", "nomad/jobs/web default one" },
  { "{{ .a.Parent.Items.a }}", "one" },
  {
    '{{ .Metadata.CreateTime.Time.Format "2006" }} {{ slice (print .Metadata.ModifyTime) 0 4 }}',
    os.date("%Y %Y"),
  },
  { '{{ nomadVarList "nomad" }} {{ nomadVarList "none" }}', "[nomad/jobs/web] []" },
  { '{{ nomadVarExists "/nomad/jobs/web@default" }} {{ nomadVarExists "nomad/jobs" }}', "true false" },
}

for _, kinds in ipairs({ { "drover", "drover" }, { "drover", "nomad" }, { "nomad", "drover" } }) do
  test.case(("a client of %s's follows variables on a server of %s's"):format(kinds[1], kinds[2]), function()
    cluster.only_drover("it chooses its own agents")
    local server = cluster.server({ program = kinds[2], acl = true })
    local client = cluster.client(server, { program = kinds[1], config = QUICK, acl = true })
    local sources, want = {}, {}
    for position, pair in ipairs(RENDERED) do
      sources[position], want[position] = table.unpack(pair)
    end
    local data = '{{ with nomadVar "nomad/jobs/web" }}' .. table.concat(sources, "\n") .. "{{ end }}"
    server:run(job("web", group("g", ONCE, task("t", nil, template(data, 'change_mode = "noop"')))))
    local parts = secret("s", "nomad", "nomad/jobs/env") .. block("env", 'A = "<${secret.s.a}>"')
    server:run(
      job("env", group("g", ONCE, task("t", 'echo "$A ${secret.s.a}" > got; exec sleep 600', parts)))
    )
    wait_event(server, "web", "Missing: nomad.var.block(nomad/jobs/web@default.global)")

    server:put("/v1/var/nomad/jobs/web", { Items = { a = "one", ["b.c"] = "two" } })
    local alloc = server:wait_allocs("web", "running")[1]
    wait_file(client, alloc, "local/out", table.concat(want, "\n"))
    server:put("/v1/var/nomad/jobs", { Items = { a = "1" } })
    server:put("/v1/var/nomad/jobs/env", { Items = { a = "hush" } })
    wait_file(client, server:wait_allocs("env", "running")[1], "got", "<hush> hush\n")
    want[#want - 1], want[#want] = "[nomad/jobs nomad/jobs/web] []", "true true"
    wait_file(client, alloc, "local/out", table.concat(want, "\n"))
  end)
end

test.case("a task is refused a variable that another task on its node may read", function()
  cluster.only_drover("Nomad's client tries again for minutes")
  local once = block("client", block("template", block("nomad_retry", "attempts = 1")))
  local agent = cluster.dev({ acl = true, config = once })
  agent:put("/v1/var/nomad/jobs/web", { Items = { a = "one" } })
  local reading = template('{{ with nomadVar "nomad/jobs/web" }}{{ .a }}{{ end }}')
  agent:run(job("web", group("g", task("t", nil, reading))))
  wait_file(agent, agent:wait_allocs("web", "running")[1], "local/out", "one")
  for name, part in pairs({ template = reading, secret = secret("s", "nomad", "nomad/jobs/web") }) do
    agent:run(job(name, group("g", ONCE, task("t", nil, part))))
    wait_event(agent, name, "Permission denied")
    agent:wait_allocs(name, "failed")
  end
end)

test.case("a plugin provides secrets, and its failures fail the task", function()
  local directory = test.directory()
  assert(fs.mkdir(directory .. "/secrets"))
  assert(fs.write(directory .. "/secrets/mine", PLUGIN, tonumber("755", 8)))
  local agent = cluster.dev({ config = block("client", ("common_plugin_dir = %q"):format(directory)) })
  local parts = secret("s", "mine", "a/path", block("env", 'GIVEN = "by-${NOMAD_TASK_NAME}"'))
  agent:run(job("web", group("g", ONCE, task("t", 'echo "${secret.s.all}" > got; exec sleep 600', parts))))
  wait_file(agent, agent:wait_allocs("web", "running")[1], "got", "a/path fetch by-t web\n")
  for path, text in pairs({ refused = "no such thing", crash = "exit status 3" }) do
    agent:run(job(path, group("g", ONCE, task("t", nil, secret("s", "mine", path)))))
    assert(not wait_event(agent, path, text):find("hunter2"), "the plugin's output is shown")
    agent:wait_allocs(path, "failed")
  end

  assert(fs.write(directory .. "/secrets/later", PLUGIN, tonumber("755", 8)))
  agent:signal("SIGHUP")
  test.wait_for("the new plugin", function()
    return agent:get("/v1/node/" .. agent.node_id).Attributes["plugins.secrets.later.version"] == "0.0.1"
  end)
  if cluster.subject == "drover" then
    agent:run(
      job(
        "loader",
        group("g", ONCE, task("t", nil, secret("s", "mine", "a", block("env", 'LD_DEBUG = "x"'))))
      )
    )
    wait_event(agent, "loader", 'env cannot set "LD_DEBUG"')
  end
end)

test.case(
  "secrets are in no event, log or file of the client's, and are there again after its restart",
  function()
    cluster.only_drover()
    local agent, value = cluster.single(), "planted-3f9a-value"
    agent:put("/v1/namespace/prod", { Name = "prod" })
    agent:put("/v1/var/shared?namespace=prod", { Items = { a = value, tag = "blue" } })
    local shared = secret("s", "nomad", "shared", block("config", 'namespace = "prod"'))
    local broken =
      block('task "t"', 'driver = "raw_exec"', block("config", 'command = "${secret.s.a}"'), shared)
    agent:run(job("command", group("g", ONCE, broken)))
    local parsing = template('{{ with nomadVar "shared@prod" }}{{ .a.Value | parseInt }}{{ end }}')
    agent:run(job("parse", group("g", ONCE, task("t", nil, parsing))))
    for _, name in ipairs({ "command", "parse" }) do
      assert(not wait_event(agent, name, "[redacted]"):find(value, 1, true), name)
    end

    local service = block("service", 'name = "web"', 'provider = "nomad"', 'tags = ["${secret.s.tag}"]')
    agent:run(job("web", group("g", task("t", nil, shared, service))))
    agent:wait_allocs("web", "running")
    agent:put("/v1/var/shared?namespace=prod", { Items = { a = value, tag = "green" } })
    agent:stop()
    agent:start()
    test.wait_for("the service's new tag", function()
      return agent:get("/v1/service/web")[1].Tags[1] == "green"
    end)
    local found = assert(require("process").run({ "grep", "-rlF", "-D", "skip", value, agent.directory }))
    test.equal(found.stdout, "")
  end
)

return test.run()
