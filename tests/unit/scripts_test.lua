-- The sandbox, the checks on what goes in and comes out, the built-in policies inside it, and the examples.
local Sandbox = require("scripting.sandbox")
local Tester = require("scripting.tester")
local admission = require("jobspec.admission")
local api = require("scripting.declaration")
local built_in = require("scripting.built_in")
local duration = require("util.duration")
local files = require("util.files")
local fs = require("core.fs")
local hooks = require("hooks")
local manifest = require("scripting.manifest")
local process = require("process")
local schema = require("schema")
local scripts = require("tests.lib.scripts")
local tables = require("util.tables")
local test = require("tests.lib.test")
require("schema.job.spec")

local LIMIT = 20 * duration.MILLISECOND

--- Runs code as the body of a timer's hook.
local function run(body, terms, world, fields)
  local source =
    scripts.text("s", 'every = "1s", ' .. (fields or ""), "on_timer = function(_, ctx) " .. body .. " end")
  local sandbox = Sandbox.new(assert(manifest.compile(source, terms or {})))
  local result = sandbox:call("on_timer", 0, {}, world or {})
  sandbox:close()
  return result
end

local function tester_of(source)
  local declared = assert(manifest.read(source))
  return Tester.new({ source = source, path = "s", declared = declared, directory = "examples/scripts" })
end

test.case("nothing outlasts its time, whatever a count hook would miss", function()
  for _, body in ipairs({
    "while true do pcall(function() while true do end end) end",
    "xpcall(function() while true do end end, function() while true do end end)",
    "local _ <close> = setmetatable({}, { __close = function() while true do end end })",
    "local function f() return f() end f()",
    'local _ = (""):rep(1 << 50)',
    'local _ = ("a"):rep(40):gsub(("a-"):rep(20) .. "b", "")',
    'for _ in ("a"):rep(40):gmatch(("a?"):rep(40) .. ("a"):rep(40) .. "b") do end',
    'local s = ("a"):rep(1024):rep(1024) s:find(s:sub(1 << 19) .. "b", 1, true)',
    "table.move({}, 1, 1 << 50, 2)",
    "table.insert(setmetatable({}, { __len = function() return 1 << 50 end }), 1, 0)",
    "while true do print('x') end",
    "while true do pcall(string.rep, 'x', 1 << 30) end",
    "while true do require('drover.regexp').match('(a*)*b', 'aaaaaaaaaaaa') end",
  }) do
    local began = os.clock()
    local result = run(body, { TimeLimit = LIMIT })
    test.equal(result.kind, "time", body)
    assert(os.clock() - began < 0.5 and #result.logs <= 101, body)
  end
end)

test.case("the short steps between waits add up, and short calls do not", function()
  local calls = 0
  local world = {
    call = function()
      calls = calls + 1
      return {}
    end,
  }
  local terms = { TimeLimit = LIMIT, Grants = { "Job.List" } }
  local body = 'while true do for _ = 1, 10000 do end ctx:call("Job.List") end'
  test.equal(run(body, terms, world, 'needs = { "Job.List" },').kind, "time")
  assert(calls > 10, calls)

  local source = scripts.text("s", 'every = "1s",', "on_timer = function(n) for _ = 1, n do end end")
  local sandbox = Sandbox.new(assert(manifest.compile(source, { TimeLimit = LIMIT })))
  local began = os.clock()
  while os.clock() - began < 10 * LIMIT / duration.SECOND do
    test.equal(sandbox:call("on_timer", 10000, {}, {}).failure, nil)
  end
  test.equal(sandbox:call("on_timer", math.maxinteger, {}, {}).kind, "time")
  sandbox:close()
end)

test.case("memory is capped, and a stack cannot overflow", function()
  for _, body in ipairs({
    'local s = "x" while true do s = s .. s end',
    "local t = {} while true do t = { t } end",
    'local _ = ("x"):rep(1 << 30)',
    'local _ = ("x"):rep(4000):gsub(".", ("y"):rep(4000))',
    "local function f() return 1 + f() end f()",
  }) do
    test.equal(run(body, { MemoryMB = 2 }).failure, "it used up its 2 MiB of memory", body)
  end
  test.equal(run('for _ = 1, 50 do local _ = ("x"):rep(1024):rep(512) end', { MemoryMB = 2 }).failure, nil)
  test.contains(run('local function f() return ("x"):gsub(".", f) end f()').failure, "stack overflow")
end)

test.case("a script has only the globals and modules that are declared", function()
  for name in pairs(_G) do
    local allowed = (" " .. api.globals .. " "):find(" " .. name .. " ", 1, true)
    test.equal(
      run("local _ = " .. name).failure,
      not allowed and ("s:4: %s is not a variable that a script has"):format(name) or nil
    )
  end
  for body, problem in pairs({
    ["x = 1"] = "s:4: a script cannot set the global x",
    ['require("core.fs")'] = 's:4: a script cannot require "core.fs", only drover.cron',
    ["string.dump(print)"] = "field 'dump'",
    ["setmetatable({}, { __gc = print })"] = "cannot use __gc or __mode",
    ["ctx:warn('x')"] = "s:4: on_timer has no ctx.warn",
    ["ctx.log('x')"] = "with a colon",
    ["ctx.log('%s', 'x')"] = "s:4: write ctx:method(...) with a colon",
    ["ctx:log(ctx.config.kye)"] = 's:4: the script declares no setting "kye"',
    ["ctx:log('%d', 'x')"] = "s:4: bad argument",
    ["error({})"] = "an error that is not a string",
    ["error('\\255')"] = "s:4: ?",
    ["local t = {} t[1] = t require('drover.json').encode(t)"] = "nested too deeply",
    ["local t = {} for _ = 1, 40 do t = { t, t } end require('drover.json').encode(t)"] = "too large",
    ["require('drover.time').date(0, 'Mars')"] = 'drover.time.date: "Mars" is not a time zone',
  }) do
    test.contains(run(body).failure, problem)
  end
  for _, library in ipairs(api.libraries) do
    local names = tables.map(library.members, function(member)
      return member[1]
    end)
    test.equal(tables.set(tables.keys(require(library.name))), tables.set(names), library.name)
    test.equal(run(("assert(require(%q).%s)"):format(library.name, names[1])).failure, nil)
  end
  local body = [=[local json = require("drover.json")
    print(json.encode({ json.decode('[[],{},null,1766642544123456789]'), json.array() }))]=]
  test.equal(run(body).logs, { "[[[],{},null,1766642544123456789],[]]" })
end)

test.case("a failure says what to write, and names no file of the product's", function()
  test.equal(run("return ctx:log('%d', 'x')").failure:find("guest", 1, true), nil)
  for hook, advice in pairs({
    validate_job = "says no with ctx:reject",
    admit_job = "changes the job in place",
  }) do
    local t = tester_of(scripts.text("s", "", hook .. " = function() return false end"))
    test.raises(advice, t.run, t, hook, t:job("web.nomad.hcl"))
  end
end)

test.case("a sink's hook is given the events, their JSON and the gap", function()
  local t = tester_of(scripts.text(
    "s",
    "",
    [[deliver_events = function(events, ctx)
    ctx:log("%s %d %s %s", ctx.sink, ctx.gap.To, events[2].Key, require("drover.json").decode(ctx.lines[1]).Key)
  end]]
  ))
  local events = { { Topic = "Job", Key = "a" }, { Topic = "Job", Key = "b" } }
  local result = t:run("deliver_events", events, { sink = "own", gap = { From = 1, To = 7 } })
  test.equal({ result.errors, result.logs }, { {}, { "own 7 b a" } })
end)

test.case("a secret setting is hidden in whatever a script says", function()
  local fields =
    'config = { key = { type = "string", secret = true }, more = { type = "list", secret = true } },'
  local config = { key = "a.b%c-d", more = "first,second" }
  local result = run(
    "print(ctx.config.more[2]) error('bad ' .. ctx.config.key)",
    { Config = config },
    {},
    fields
  )
  test.equal({ result.logs, result.failure }, { { "<redacted>" }, "s:4: bad <redacted>" })
  local t = tester_of(scripts.text(
    "s",
    fields,
    [[
    validate_job = function(_, ctx) ctx:reject(ctx.config.key) ctx:warn(ctx.config.key) end,
    filter_node = function(_, ctx) ctx:reject(ctx.config.key) end,
    reconcile = function(_, ctx) return { waiting = ctx.config.key } end]]
  ))
  local job = t:job("web.nomad.hcl")
  local judged, options = t:run("validate_job", job, { config = config }), { config = config, job = job }
  test.equal({ judged.errors, judged.warnings }, { { "<redacted>" }, { "<redacted>" } })
  test.equal(t:run("filter_node", {}, options).errors, { "<redacted>" })
  test.equal(t:run("reconcile", { job = job }, { config = config }).outcome.waiting, "<redacted>")
end)

test.case("a call that is short of time cannot begin a long call of a library", function()
  local body = [=[pcall(require("drover.json").decode, "[" .. ("{},"):rep(20000) .. "{}]")]=]
  test.equal(run(body, {}, { time = 500 * duration.MILLISECOND }).kind, "time")
  test.equal(run(body).failure, nil)
end)

test.case("keys cross as they are, though the sandbox remembers them", function()
  local source = scripts.text(
    "s",
    'every = "1s",',
    [[on_timer = function(map)
    for key, value in pairs(map) do assert(key == "key " .. value) end
  end]]
  )
  local sandbox = Sandbox.new(assert(manifest.compile(source, {})))
  for round = 1, 20 do
    local map = {}
    for number = round * 1000, round * 1000 + 999 do
      map["key " .. number] = number
    end
    test.equal(sandbox:call("on_timer", map, {}, {}).failure, nil)
    collectgarbage() -- the next keys get the same addresses
  end
  sandbox:close()
end)

test.case("HTTP and cluster calls need their grants, and a warn-only script changes nothing", function()
  local needs, done = 'needs = { "http", "Job.List", "Job.Evaluate" },', {}
  local terms = { Grants = { "https://Chat.example.com:443/", "Job.List", "Job.Evaluate" } }
  local world = {}
  function world.http(request)
    done[#done + 1] = request.method
    return { status = 200 }
  end
  function world.call(name)
    done[#done + 1] = name
    return {}
  end
  for body, problem in pairs({
    ['ctx:http({ url = "http://chat.example.com" })'] = "s:4: http://chat.example.com is not granted",
    ['ctx:http({ url = "https://chat.example.com.example.org" })'] = "is not granted",
    ['ctx:http({ url = "https://chat.example.com@example.org" })'] = "needs an http or https URL",
    ['ctx:http({ url = "https://chat.example.com/a b" })'] = "needs an http or https URL",
    ['ctx:http({ url = "https://chat.example.com", headers = { A = "b\\r\\nC: d" } })'] = "cannot send the header",
    ['ctx:http("https://chat.example.com")'] = "request: ",
    ['ctx:call("Job.Deregister", { JobID = "a" })'] = "Job.Deregister is not granted",
    ['ctx:call("Job.Evaluate", { JobId = "a" })'] = "request.JobId is not a field",
  }) do
    test.contains(run(body, terms, world, needs).failure, problem)
  end
  test.equal(done, {})
  local body = [[ctx:http({ url = "https://chat.example.com/x" }) ctx:call("Job.List")
    ctx:http({ url = "https://chat.example.com", body = "" }) ctx:call("Job.Evaluate", { JobID = "a" })]]
  run(body, terms, world, needs)
  test.equal(done, { "GET", "Job.List", "POST", "Job.Evaluate" })
  done = {}
  local logs = run(body, tables.merge(terms, { WarnOnly = true }), world, needs).logs
  test.equal({ done, logs[2] }, { { "GET", "Job.List" }, 'warn-only: would call Job.Evaluate {"JobID":"a"}' })

  local t =
    tester_of(scripts.text("s", needs, 'validate_job = function(_, ctx) ctx:call("Job.Evaluate") end'))
  test.raises("validate_job may only read", t.run, t, "validate_job", t:job("web.nomad.hcl"))
end)

test.case("a hook that waits too long fails", function()
  local t = tester_of(
    scripts.text(
      "s",
      'needs = { "http" },',
      'reconcile = function(_, ctx) ctx:http({ url = "http://a" }) end'
    )
  )
  local options = {
    http = function()
      require("async").sleep(duration.HOUR)
    end,
  }
  test.raises("still waiting after 2s", t.run, t, "reconcile", { job = t:job("web.nomad.hcl") }, options)
end)

test.case("a script and its terms are checked when it is applied", function()
  local function with(fields, hook)
    return scripts.text("s", fields, hook or "validate_job = print")
  end
  local typed = with(
    [[config = { n = { type = "integer", default = 1 }, on = { type = "boolean", default = true },
    d = { type = "duration", default = "1m" }, l = { type = "list", default = {} }, m = { type = "map", default = {} } }, ]]
  )
  for _, case in ipairs({
    { "return {", "script:1: unexpected symbol" },
    { "return 1", "must return a table" },
    { "\27Lua", "attempt to load a binary chunk" },
    { "\255", "not text" },
    { ("-"):rep(300000), "longer than 256 KiB" },
    { "while true do end", "processor time, at script:1" },
    { with("api = 2,"), "must say `api = 1`" },
    { with('name = "A b",'), "needs a name" },
    { with("summary = {},"), "the summary must be" },
    { with("hook = 1,"), 'no field "hook"' },
    { with("helper = print,"), "it holds a function" },
    { with("", ""), "has no hooks" },
    { with("", "validate = print"), '"validate" is not a hook' },
    { with("", "reconcile = 1"), "must be a function" },
    { with('every = "1ms",', "on_timer = print"), "at least" },
    { with("", "on_event = print"), "go together" },
    { with("topics = 1,", "on_event = print"), "topics: " },
    { with('needs = { "ACL.UpsertTokens" },'), "neither" },
    { with('needs = { "Job.Store" },'), "neither" },
    { with('needs = { "Job.List" },'), "add -grant Job.List" },
    { with(""), "does not declare", { Grants = { "Job.List" } } },
    { with('needs = { "http" },'), "granted by origin", { Grants = { "http://a/path" } } },
    { with('config = { a = { type = "text" } },'), "must have one of these" },
    { with('config = { a = { type = "integer", default = "x" } },'), "has a default that is not" },
    { with('config = { a = { type = "string" } },'), "add -set a=" },
    { typed, 'no setting "x"; it has d, l, m, n, on', { Config = { x = "" } } },
    { typed, "of type integer", { Config = { n = "1.5" } } },
    { typed, "of type list", { Config = { l = { 1 } } } },
    { typed, "not the name of a namespace", { Namespaces = { 'a"' } } },
    { typed, "at most 10s", { TimeLimit = duration.HOUR } },
  }) do
    test.fails(case[2], manifest.compile(case[1], case[3] or {}))
  end
  local config =
    assert(manifest.compile(typed, { Config = { n = "7", on = "false", l = "a, b", m = "a=b=c" } })).Config
  test.equal(config, { n = 7, on = false, d = "1m0s", l = { "a", "b" }, m = { a = "b=c" } })
  test.equal(assert(manifest.compile(typed, { Config = { on = false } })).Config.on, false)
end)

test.case("a malformed result is named", function()
  local member = "situation.allocations[1]"
  for _, case in ipairs({
    { "admit_job", 'job.ID = "other"', "job.ID cannot be changed" },
    { "admit_job", "job.TaskGroups[1].count = 1", "job.TaskGroups[1].count is not a field" },
    { "admit_job", 'job.TaskGroups[1].Count = "1"', "Count" },
    { "admit_job", "job.Meta = { a = print }", "it holds a function" },
    { "admit_job", "job.Meta = { a = ('x'):rep(2048):rep(1024) }", "more than 1 MiB" },
    { "admit_job", "job.TaskGroups[2] = {}", "the built-in rules refuse the job" },
    { "validate_job", "return false", "validate_job must return nothing, not a boolean" },
    { "score_node", "return 0 / 0", "not a number from -1 to 1" },
    { "score_node", "return 2", "is 2, not a number from -1 to 1" },
    { "reconcile", "return true", "outcome: " },
    { "reconcile", 'return { place = { { group = "x", name = "a[0]" } } }', 'place[1] names the group "x"' },
    { "reconcile", 'return { place = { { group = "api", name = "a" } } }', "ends in its index" },
    {
      "reconcile",
      'return { place = { { group = "api", name = "a[0]", previous = M } } }',
      "goes on running",
    },
    {
      "reconcile",
      'return { stop = { { alloc = { ID = "x" }, reason = "r" } } }',
      '"x" is not an allocation',
    },
    { "reconcile", 'return { stop = { { reason = "r" } } }', "names no allocation" },
    { "reconcile", "return { delay = { { at = 10, alloc = M } } }", "needs a time to come" },
    { "reconcile", "return { update = { M } }", "cannot be updated in place" },
    { "reconcile", 'return { deployment_status = { Status = "failed" } }', "needs an active deployment" },
    { "reconcile", "return { new_deployment = {} }", "needs groups" },
  }) do
    local name, body = case[1], case[2]:gsub(" M ", " " .. member .. " ")
    local t = tester_of(
      scripts.text("s", "", ("%s = function(%s) %s end"):format(name, api.hook[name].subject[1], body))
    )
    local job = t:job("web.nomad.hcl")
    local subject = name == "reconcile" and { job = job, allocations = { { JobVersion = 9 } } }
      or name == "score_node" and {}
      or job
    test.raises(case[3], t.run, t, name, subject, { job = job })
  end
end)

test.case(
  "the built-in rules give the same results in the sandbox, and a change disturbs nothing else",
  function()
    local Job = schema.type("Job")
    local function sandbox_of(source)
      return Sandbox.new(assert(manifest.compile(source, { TimeLimit = 5 * duration.SECOND })))
    end
    local admit, validate = sandbox_of(built_in.source("admit")), sandbox_of(built_in.source("validate"))
    local stamp = sandbox_of(scripts.text("s", "", "admit_job = function(job) job.Priority = 7 end"))
    local sources = tables.map(assert(fs.list("tests/jobs")), function(name)
      return assert(files.read("tests/jobs/" .. name))
    end)
    sources[#sources + 1] = 'job "bad" {\n priority = 999\n group "g" {\n count = -1\n }\n }'
    for _, source in ipairs(sources) do
      local job = require("jobspec.canonical")(assert(require("jobspec").parse(source)))
      local ctx, admitted = admission.context(), admit:call("admit_job", job, {}, {})
      hooks.run("admit_job", job, ctx)
      hooks.run("validate_job", job, ctx)
      local judged = validate:call("validate_job", job, {}, {})
      test.equal({ admitted.failure, judged.failure }, {})
      test.equal(Job:copy(admitted.value), Job:copy(job))
      test.equal(
        { judged.errors, tables.extend(admitted.warnings, judged.warnings) },
        { ctx.errors, ctx.warnings }
      )

      local stamped = assert(stamp:call("admit_job", job, {}, {}).value)
      hooks.run("admit_job", stamped, ctx)
      test.equal(Job:copy(stamped), Job:copy(tables.merge(job, { Priority = 7 })))
    end
  end
)

test.case("only the main loop changes scripts, since the leader's roster is kept there", function()
  local writes = 0
  for _, method in pairs(require("api").all()) do
    if method.name:find("^Script%.") and method.write then
      writes = writes + 1
      assert(not method.portable, method.name)
    end
  end
  assert(writes >= 3, writes)
end)

test.case("every file of the policies is shown, and loads in a sandbox", function()
  local shown = {}
  for name in pairs(built_in.list()) do
    local source = assert(built_in.source(name))
    shown[#shown + 1] = source
    if name:find("/") then
      local body = ("local rules = (function() %s\nend)() print(next(rules) ~= nil)"):format(source)
      test.equal(run(body), { errors = {}, warnings = {}, logs = { "true" } }, name)
    else
      test.equal(assert(manifest.read(source)).name, name)
    end
  end
  for path in assert(process.run({ "find", "policies", "-name", "*.lua" })).stdout:gmatch("[^\n]+") do
    local first_line = assert(files.read(path)):match("[^\n]+")
    assert(table.concat(shown):find(first_line, 1, true), path)
  end
end)

test.case("every example passes its cases, and a case that fails says where", function()
  local function try(...)
    return assert(process.run({ assert(fs.realpath("/proc/self/exe")), "script", "test", ... }))
  end
  local count = 0
  for _, name in ipairs(assert(fs.list("examples/scripts"))) do
    if name:find("%.lua$") and not name:find("_test") then
      local result = try("examples/scripts/" .. name)
      assert(
        result.code == 0 and result.stdout:find("passed"),
        name .. ": " .. result.stdout .. result.stderr
      )
      count = count + 1
    end
  end
  assert(count >= 10)
  local cases = test.directory() .. "/cases.lua"
  assert(files.replace(cases, "return { wrong = function(t)\n t:equal(1, 2)\n end }"))
  local result = try("examples/scripts/require-owner.lua", cases)
  test.equal(result.code, 1)
  test.contains(result.stdout, "cases.lua:2: got 1, want 2")
end)

test.case("the reference describes the API as it is", function()
  require("tests.lib.generated")("docs/script-reference.md", require("scripting.reference")())
end)

return test.run()
