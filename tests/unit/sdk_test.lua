--- What of the public SDK, users' commands, completion and types needs no agent.
local drover = require("sdk.library").drover
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local schema = require("schema")
local tables = require("util.tables")
local test = require("tests.lib.test")

local DROVER = assert(fs.realpath("/proc/self/exe"))

--- Runs the binary in a folder that is also that of the user's commands. No agent can be at its address.
local function run(folder, args, stdin)
  local env = { DROVER_ADDR = "unix://" .. folder .. "/no-agent", DROVER_COMMANDS_DIR = folder }
  local result =
    assert(process.run({ DROVER, table.unpack(args) }, { cwd = folder, env = env, stdin = stdin }))
  return result.stdout .. result.stderr, result.code
end

local function lonely_client()
  return assert(drover.connect({ address = "unix://" .. test.directory() .. "/no-agent" }))
end

test.case("every method with a route can be called and described", function()
  local client, help = lonely_client(), require("cmd.repl.help")
  for service, methods in pairs(require("sdk.client").services()) do
    for name, method in pairs(methods) do
      test.contains(help(client[service][name]), method.doc)
      local result, problem, status = client[service][name]()
      assert(
        result == nil and status == nil and (problem:find("no-agent", 1, true) or problem:find("needs")),
        problem
      )
    end
  end
  test.contains(help(client), "Job")
  test.contains(help(client.Job), "Register")
  test.contains(help(drover), "drover.json.encode(value, options)")
  test.contains(help(client.Job.List.watch), "waits out outages")
  test.contains(help("Stream"), "lines()")
end)

test.case("a mistake in a call is raised, and says what is wrong", function()
  local client = lonely_client()
  for message, mistake in pairs({
    ['Job.GetJob: there is no field "JobId". Did you mean "JobID"?'] = { client.Job.GetJob, { JobId = "a" } },
    ["Job.List.PerPage: expected a whole number, got 1.5"] = { client.Job.List, { PerPage = 1.5 } },
    ['Job.Register.Job.TaskGroups[1]: there is no field "Cuont"'] = {
      client.Job.Register,
      { Job = { TaskGroups = { { Cuont = 1 } } } },
    },
    ['there is no field "Names"'] = { client.ACL.DeletePolicies, { Names = { "a" } } },
    ["expected a list, got a table with the key"] = {
      client.Job.Register,
      { Job = { Datacenters = { a = "b" } } },
    },
    ["Job.Register has no :watch()"] = { client.Job.Register.watch, client.Job.Register },
    ["Job.Allocations: it takes no Filter"] = { client.Job.Allocations, { JobID = "a", Filter = "x" } },
    ["call it with a colon"] = { client.Job.List.each, {} },
    ["call it with a dot, as in client.Job.List("] = { client.Job.List, client.Job, {} },
    ['time must be a duration such as "30s"'] = { drover.sleep, 5 },
    ['options has no field "limti"'] = { drover.parallel, {}, print, { limti = 1 } },
    ["options.limit must be a whole number over 0"] = { drover.parallel, {}, print, { limit = 0 } },
  }) do
    test.raises(message, table.unpack(mistake))
  end
  test.raises('Job has no method "Lsit". Did you mean "List"?', function()
    return client.Job.Lsit
  end)
  test.fails("no-agent", client.Job.List:wait_for({}, print))
end)

test.case("a job as a table is the same job as in HCL", function()
  local built = assert(drover.job({
    "web",
    meta = { a = "b" },
    constraint = { { attribute = "${attr.kernel.name}", value = "linux" }, { distinct_hosts = true } },
    group = {
      "g",
      network = { port = { { "http", to = 80 }, { "admin", static = 81 } } },
      volume = { "data", type = "host", source = "d" },
      restart = { delay = "5s" },
      service = { { name = "s", check = { type = "tcp", interval = "1s" } } },
      task = {
        { "z", driver = "exec", config = { command = "x", args = { "${1 + 1}", "%{" }, cap_add = {} } },
        {
          "a",
          template = { data = "d", destination = "local/d" },
          resources = { device = { "gpu", count = 2 } },
        },
      },
    },
  }))
  local parsed = assert(drover.parse_job(
    [[
variable "delay" {}
job "web" {
  meta { a = "b" }
  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }
  constraint { distinct_hosts = true }
  group "g" {
    network {
      port "http" { to = 80 }
      port "admin" { static = 81 }
    }
    volume "data" {
      type   = "host"
      source = "d"
    }
    restart { delay = var.delay }
    service {
      name = "s"
      check {
        type     = "tcp"
        interval = "1s"
      }
    }
    task "z" {
      driver = "exec"
      config {
        command = "x"
        args    = ["$${1 + 1}", "%%{"]
      }
    }
    task "a" {
      template {
        data        = "d"
        destination = "local/d"
      }
      resources {
        device "gpu" { count = 2 }
      }
    }
  }
}]],
    { vars = { delay = "5s" } }
  ))
  test.equal(schema.type("JobSpec"):to_json(built), schema.type("JobSpec"):to_json(parsed))
  test.fails(
    'job.group["g"]: there is no field "cuont". Did you mean "count"?',
    drover.job({ "j", group = { "g", cuont = 1 } })
  )
  test.fails("job.group: its first item must be its name", drover.job({ "j", group = { count = 1 } }))
  test.fails("job.update.stagger: expected a duration", drover.job({ "j", update = { stagger = "soon" } }))
  test.fails("job.update: there can be only one", drover.job({ "j", update = { {}, {} } }))
  test.fails("job.update: expected a table, got true", drover.job({ "j", update = true }))
end)

test.case("every job of the corpus can be sent as it was parsed, and as it is stored", function()
  local folder, count = test.need("shared") .. "/corpus/jobs/", 0
  local register = require("api").find("Job.Register")
  for _, name in ipairs(fs.list(folder)) do
    local spec = name:find("%.json$") and require("jobspec.from_json")(files.read(folder .. name))
    for _, job in ipairs(spec and { spec, schema.type("Job"):complete(spec) } or {}) do
      job.Job, count = nil, count + 1
      test.equal(select(2, require("sdk.requests").prepare(register, { Job = job })), nil, name)
    end
  end
  assert(count > 100)
end)

test.case("work runs side by side, within its limit, and failures are values", function()
  local active, most = 0, 0
  local results, problems = drover.parallel({ 1, 2, 3, 4, 5 }, function(number)
    active, most = active + 1, math.max(most, active + 1)
    drover.sleep("1ms")
    active = active - 1
    return number == 2 and error("raised", 0) or number ~= 4 and number * 10 or nil, "returned"
  end, { limit = 3 })
  test.equal(
    { most, results, problems },
    { 3, { 10, false, 30, false, 50 }, { [2] = "raised", [4] = "returned" } }
  )

  local function forever()
    local _ <close> = setmetatable({}, {
      __close = function()
        active = active - 1
      end,
    })
    active = active + 1
    drover.sleep("1h")
  end
  test.equal(
    { drover.race({
      forever,
      function()
        return "a", "b"
      end,
    }) },
    { 2, "a", "b" }
  )
  test.fails("timed out after 5ms", drover.timeout("5ms", forever))
  test.equal(
    drover.wait_for(function()
      return active == 0 and "closed"
    end, { interval = "1ms" }),
    "closed"
  )
  test.fails(
    "timed out after 20ms: not yet",
    drover.wait_for(function()
      return nil, "not yet"
    end, { timeout = "20ms" })
  )
  test.equal(
    { pcall(drover.timeout, "1s", function()
      error({ code = 7 })
    end) },
    { false, { code = 7 } }
  )
  test.equal(drover.run({ "cat" }, { stdin = "a" }), { code = 0, stdout = "a", stderr = "" })
  test.equal(
    drover.json.encode({ a = drover.json.array(), b = drover.json.decode("null") }),
    '{"a":[],"b":null}'
  )
  test.equal(drover.time.format_duration(drover.time.parse_duration("90s")), "1m30s")
  test.equal(
    drover.inspect({ 1, ["end"] = { a = { 1 } }, b = "\27\n\xff" }, 2),
    [[{ 1, b = "\27\n\xff", ["end"] = { a = {...} } }]]
  )
end)

test.case("what a script returns is its exit status", function()
  local folder = test.directory()
  for code, outcome in pairs({
    ["print(...) return 3"] = { "a\t-b\n", 3 },
    ["return false"] = { "", 1 },
    ["return nil, 'no luck'"] = { "no luck\n", 1 },
    ["return 256"] = { "The script returned 256, and an exit status is from 0 to 255\n", 1 },
    ["return drover.time.now() > 0"] = { "", 0 },
  }) do
    test.equal({ run(folder, { "lua", "-e", code, "a", "-b" }) }, outcome, code)
  end
  local output = run(folder, { "lua", "-e", "\nclient.Job.List({ Prefx = 1 })" })
  test.contains(output, '(command line):2: Job.List: there is no field "Prefx"')
  test.equal(output:find("cmd/"), nil)
  test.equal({ run(folder, { "repl" }, "x = {\n1 }\nx\nerror('no', 0)\n#x") }, { "{ 1 }\n1\nno\n", 1 })
end)

local GREET = [[
local words = require("_words")
return {
  api = 1,
  summary = "Greet someone",
  usage = "<who> [<file>]",
  flags = {
    tone = { type = "string", choices = { "warm", "wary" }, required = true, doc = "How." },
    max_wait = { type = "duration", default = "1s" },
    tag = { type = "map" },
    loud = { type = "boolean" },
  },
  complete = function(args) return not args[1] and { "alice", "bob" } or nil end,
  run = function(flags, args)
    print(words.hello, args[1], client.namespace, drover.json.encode(flags))
    return 4
  end,
}]]

test.case("a user's file is a command, with flags, help and completion", function()
  local folder = test.directory()
  assert(fs.mkdir(folder .. "/team"))
  assert(fs.write(folder .. "/team/greet.lua", GREET))
  assert(fs.write(folder .. "/team/_words.lua", "return { hello = 'hi' }"))
  assert(fs.write(folder .. "/version.lua", "error('a built-in command wins')"))
  assert(
    fs.write(
      folder .. "/broken.lua",
      "return { api = 1, summary = '', run = print, flags = { token = { type = 'string' } } }"
    )
  )
  local flags = { "-namespace=ops", "-token=secret", "-tone", "warm", "-tag=a=b", "-loud", "you" }
  for _, words in ipairs({ { "team", "greet" }, { "team/greet.lua" } }) do
    test.equal(
      { run(folder, tables.extend(words, flags)) },
      { 'hi\tyou\tops\t{"loud":true,"max_wait":1000000000,"tag":{"a":"b"},"tone":"warm"}\n', 4 }
    )
  end
  for words, output in pairs({
    ["team greet you"] = "-tone is required\nFor additional help try 'drover team greet -help'",
    ["team greet -tone=cold you"] = "-tone must be one of warm, wary",
    ["team greet -tone=warm"] = "takes these arguments: <who> [<file>]",
    ["team greet -help"] = "  -tone=<warm|wary>\n    How. Required.",
    ["team -help"] = "Commands:\n    greet  Greet someone\n",
    ["team gret"] = 'Did you mean "greet"?',
    ["-help"] = "(cannot be loaded)",
    ["broken"] = "broken.lua: every command has the flag -token already",
    ["version"] = drover.version,
    ["-autocomplete-install"] = "See 'drover completion -help'",
  }) do
    test.contains(run(folder, require("cmd.lib.completion").split(words)), output)
  end
  for line, words in pairs({
    ["drover te"] = "team",
    ["drover job pl"] = "plan",
    ["drover team greet -t"] = "-tag -tls-server-name -tls-skip-verify -token -tone",
    ["drover team greet -tone "] = "warm wary",
    ["drover team greet --tone=warm"] = "--tone=warm",
    ["drover team greet -loud "] = "alice bob",
    ["drover team greet 'a b' team/g"] = "team/greet.lua",
    ["drover run -var-file t"] = "team/",
    ["drover job status "] = "",
    ["drover nope "] = "",
  }) do
    local output, code = run(folder, { "completion", "-line" }, line)
    test.equal({ output:gsub("\n$", ""):gsub("\n", " "), code }, { words, 0 }, line)
  end
end)

test.case("types are written for all that they name, and over no other file", function()
  local folder = test.directory()
  test.equal(select(2, run(folder, { "types", "t" })), 0)
  test.equal(select(2, run(folder, { "types", "t" })), 0)
  local texts, defined = {}, {}
  for name, text in pairs(require("sdk.luals").files()) do
    test.equal(files.read(folder .. "/t/" .. name), text)
    texts[#texts + 1] = assert(load(text, name)) and text
  end
  local all = table.concat(texts)
  for name in all:gmatch("%-%-%-@[ca]l[ai][sa]s (drover%.[%w.]+)") do
    defined[name] = assert(not defined[name], name .. " is defined twice")
  end
  for name in all:gmatch("drover%.[%l.]*%u[%w.]*%w") do
    assert(defined[name], name .. " is not defined")
  end
  test.contains(all, "---@field GetJob drover.method.Job.GetJob")
  test.contains(all, "---@field validate_job (fun(job: drover.Job, ctx: drover.Context))?")
  assert(fs.write(folder .. "/client.lua", "mine"))
  test.contains(run(folder, { "types", "." }), "did not write it")
  test.equal(files.read(folder .. "/client.lua"), "mine")
end)

test.case("the reference is current", function()
  require("tests.lib.generated")("docs/sdk-reference.md", require("sdk.reference").page())
end)

return test.run()
