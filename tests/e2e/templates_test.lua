--- Templates: their functions, files, environment, change modes and limits.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local ONCE = block("restart", "attempts = 0") .. block("reschedule", "attempts = 0", "unlimited = false")

local function start(...)
  local wait = block("wait", 'min = "50ms"', 'max = "200ms"')
  return cluster.dev({ config = block("client", block("template", wait, ...)) })
end

local function template(data, destination, ...)
  local literal = json.encode(data):gsub("([$%%]){", "%1%1{")
  return block(
    "template",
    "data = " .. literal,
    ('destination = "%s"'):format(destination),
    'splay = "0s"',
    ...
  )
end

local function path_of(agent, alloc, name)
  return ("%s/alloc/%s/%s"):format(agent.data_dir, alloc.ID, name)
end

test.case("the functions give what is recorded in tests/templates.txt", function()
  local agent, blocks, sources = start('function_denylist = ["plugin"]'), {}, {}
  local recorded = assert(files.read("tests/templates.txt"))
  for source in recorded:gmatch("\n({[^\n]*)") do
    sources[#sources + 1], blocks[#blocks + 1] = source, template(source, "local/" .. #blocks + 1)
  end
  agent:run(job("all", group("g", ONCE, task("t", nil, table.unpack(blocks)))))
  local alloc = test.wait_for("the task to start or fail", function()
    return agent:allocs("all")[1].ClientStatus ~= "pending" and agent:allocs("all")[1]
  end, 200) -- on a busy machine Nomad takes most of a minute over so many
  assert(
    alloc.ClientStatus == "running",
    (tables.find(alloc.TaskStates.t.Events, "FailsTask", true) or {}).DisplayMessage
  )
  local lines = { (recorded:match("[^\n]*")) }
  for number, source in ipairs(sources) do
    tables.extend(
      lines,
      { source, "> " .. files.read(path_of(agent, alloc, "t/local/" .. number)):gsub("\n", "\\n") }
    )
  end
  require("tests.lib.generated")("tests/templates.txt", table.concat(lines, "\n") .. "\n")
end, 240)

test.case("writeToFile stays in the allocation, and plugin needs the sandbox to be off", function()
  cluster.only_drover("Nomad lets both reach the whole machine")
  local function failure(agent, name, source)
    agent:run(job(name, 'type = "batch"', group("g", ONCE, task("t", "true", template(source, "local/x")))))
    local events = agent:wait_allocs(name, "failed")[1].TaskStates.t.Events
    return tables.find(events, "FailsTask", true).DisplayMessage
  end
  local agent = start('function_denylist = ["none"]')
  test.contains(failure(agent, "a", '{{ plugin "true" }}'), "needs disable_file_sandbox")
  test.contains(
    failure(agent, "b", '{{ "x" | writeToFile "../../x" "" "" "0600" }}'),
    "outside the allocation"
  )
  agent = start('function_denylist = ["none"]\ndisable_file_sandbox = true')
  test.contains(failure(agent, "c", '{{ plugin "sh" "-c" "echo why >&2; false" }}'), "sh failed: why")
  local source = [[{{ "a" | writeToFile "local/log" "" "" "0600" -}}
    {{ plugin "echo" " b " "" "c" | writeToFile "local/log" "" "" "0640" "append,newline" }}]]
  local script = "{ cat local/log; stat -c %a local/log; } >$DIR/out"
  agent:run(job("d", 'type = "batch"', group("g", ONCE, task("t", script, template(source, "local/x")))))
  agent:wait_allocs("d", "complete")
  test.equal(agent:lines("out"), { "ab c", "640" })
end)

test.case("certificates that a template makes are good for their names", function()
  local agent = start()
  local source = [[{{ $made := sprig_genCA "Own CA" 2 }}
    {{- $ca := sprig_buildCustomCert (sprig_b64enc $made.Cert) (sprig_b64enc $made.Key) }}
    {{- $key := sprig_genPrivateKey "ecdsa" }}
    {{- $leaf := sprig_genSignedCertWithKey "web" (sprig_list "10.0.0.1") (sprig_list "web.test") 1 $ca $key }}
    {{- $lone := sprig_genSelfSignedCert "lone" nil nil 1 }}
    echo '{{ $ca.Cert }}' >ca; echo '{{ $leaf.Cert }}' >leaf; echo '{{ $lone.Cert }}' >lone
    openssl verify -CAfile ca -verify_hostname web.test -verify_ip 10.0.0.1 leaf
    openssl verify -CAfile lone lone
    [ "$(echo '{{ $leaf.Key }}' | openssl pkey -pubout)" = "$(openssl x509 -in leaf -noout -pubkey)" ] && echo same
    echo '{{ sprig_genPrivateKey "ed25519" }}' | openssl pkey -noout -text | head -1]]
  agent:run(
    job(
      "j",
      'type = "batch"',
      group("g", ONCE, task("t", "sh local/check >$DIR/out", template(source, "local/check")))
    )
  )
  agent:wait_allocs("j", "complete")
  test.equal(agent:lines("out"), { "leaf: OK", "lone: OK", "same", "ED25519 Private-Key:" })
end)

test.case("files get their place, mode and delimiters, and may become the environment", function()
  local agent = start()
  local env = '# note\nexport A=one two \nB="x\\ty#" # why\r\nC=\'{{ env "NOMAD_JOB_NAME" }}\'"s"\n'
  local parts = {
    template(env, "${NOMAD_SECRETS_DIR}/env", "env = true", 'perms = "600"'),
    template(
      '{{ x }} [[ env "NOMAD_TASK_NAME" ]]',
      "${NOMAD_ALLOC_DIR}/deep/er",
      'left_delimiter = "[["',
      'right_delimiter = "]]"'
    ),
  }
  agent:run(
    job("web", group("g", task("t", 'echo "$A|$B|$C" >> $DIR/env; exec sleep 600', table.unpack(parts))))
  )
  local alloc = agent:wait_allocs("web", "running")[1]
  test.equal(files.read(path_of(agent, alloc, "alloc/deep/er")), "{{ x }} t")
  test.equal(fs.stat(path_of(agent, alloc, "t/secrets/env")).mode & 511, tonumber("600", 8))
  test.wait_for("the task's output", function()
    return test.equal(agent:lines("env"), { "one two|x\ty#|webs" }) or true
  end)
end)

test.case("each change mode acts when a service comes, also after a crash of the agent", function()
  local wait = block("client", block("template", block("wait", 'min = "50ms"', 'max = "200ms"')))
  local server = cluster.server()
  local client = cluster.client(server, { config = wait })
  local function watcher(name, ...)
    local script = ("trap 'echo hup $(cat local/out) >> $DIR/%s' HUP; echo start $COUNT >> $DIR/%s; while :; do sleep 0.1; done"):format(
      name,
      name
    )
    return task(name, script, template('COUNT={{ nomadService "api" | len }}', "local/out", ...))
  end
  local script =
    block("change_script", 'command = "/bin/sh"', 'args = ["-c", "echo ran $(cat local/out) >> $DIR/script"]')
  server:run(
    job(
      "proxy",
      group(
        "g",
        block("restart", "attempts = 0", 'delay = "100ms"'),
        watcher("restart", "env = true"),
        watcher("noop", 'change_mode = "noop"'),
        watcher("once", "once = true"),
        watcher("signal", 'change_mode = "signal"', 'change_signal = "SIGHUP"'),
        watcher("script", 'change_mode = "script"', script)
      )
    )
  )
  local alloc = server:wait_allocs("proxy", "running")[1]
  local function saw(want)
    test.wait_for("what the tasks saw", function()
      local got = tables.map({ "restart", "noop", "once", "signal", "script" }, function(name)
        return table.concat(server:lines(name), ",")
      end)
      return test.equal(got, want) or true
    end)
  end
  local function api(count)
    local service = block("service", 'name = "api"', 'provider = "nomad"')
    server:run(
      job("api", group("g", "count = " .. count, block("update", "max_parallel = 0"), service, task("t")))
    )
  end
  saw({ "start 0", "start", "start", "start", "start" })
  api(1)
  saw({ "start 0,start 1", "start", "start", "start,hup COUNT=1", "start,ran COUNT=1" })
  test.wait_for("the quiet file", function()
    return files.read(path_of(client, alloc, "noop/local/out")) == "COUNT=1"
  end)
  test.equal(files.read(path_of(client, alloc, "once/local/out")), "COUNT=0")
  if cluster.subject == "drover" then -- Nomad renders a `once` template anew after its own restart
    client:kill()
    client:start()
    api(2)
    saw({
      "start 0,start 1,start 2",
      "start",
      "start",
      "start,hup COUNT=1,hup COUNT=2",
      "start,ran COUNT=1,ran COUNT=2",
    })
  end
end)

test.case("a change_script that fails or takes too long ends its task only if it is to", function()
  local agent = start()
  local function watcher(name, ...)
    local script = 'change_mode = "script"\n' .. block("change_script", ...)
    agent:run(
      job(
        name,
        group("g", ONCE, task("t", nil, template('{{ nomadService "api" | len }}', "local/out", script)))
      )
    )
    agent:wait_allocs(name, "running")
  end
  watcher("strict", 'command = "/bin/false"', "fail_on_error = true")
  watcher("slow", 'command = "/bin/sleep"', 'args = ["600"]', 'timeout = "100ms"')
  agent:run(job("api", group("g", block("service", 'name = "api"', 'provider = "nomad"'), task("t"))))
  agent:wait_allocs("strict", "failed")
  test.wait_for("the event", function()
    return tables.find(agent:allocs("slow", "running")[1].TaskStates.t.Events, "Type", "Task hook failed")
  end)
end)

test.case("a bad template fails its task with the cause, and reaches nothing outside", function()
  cluster.only_drover("the wording and the limits are drover's")
  local agent = start()
  local secret = agent:write("secret", "private")
  local link = task(
    "link",
    ("ln -s %s $NOMAD_ALLOC_DIR/file; ln -s $DIR $NOMAD_ALLOC_DIR/folder"):format(secret),
    block("lifecycle", 'hook = "prestart"')
  )
  local cases = {
    { "a\n{{ if }}", "local/out:2:" },
    { "{{ nonesuch }}", "nonesuch" },
    { ('{{ file "%s" }}'):format(secret), "within the allocation's directory" },
    { '{{ file "../alloc/file" }}', "within the allocation's directory" },
    { "x", "cannot write", "../alloc/folder/planted" },
    { "x", "outside the allocation's directory", "${NOMAD_ALLOC_DIR}/../../x" },
    { '{{ service "a|well" }}', 'invalid filter "well"' },
    { '{{ executeTemplate "a" }}', "function is disabled" },
    { "{{ range 99999999999 }}{{ end }}", "steps" },
    { '{{ $s := "x" }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}', "over 16 MiB" },
    { "no equals sign", "line 1", "local/out", "env = true" },
  }
  for number, case in ipairs(cases) do
    local rendered = template(case[1], case[3] or "local/out", case[4] or "")
    agent:run(
      job("bad" .. number, 'type = "batch"', group("g", ONCE, link, task("t", "echo >> $DIR/ran", rendered)))
    )
  end
  for number, case in ipairs(cases) do
    test.contains(
      table.remove(agent:wait_allocs("bad" .. number, "failed")[1].TaskStates.t.Events).DisplayMessage,
      case[2]
    )
  end
  test.equal({ agent:lines("ran"), (fs.stat(agent.directory .. "/planted")) }, { {} })
end)

return test.run()
