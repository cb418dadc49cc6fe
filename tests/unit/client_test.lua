local environment = require("client.environment")
local health = require("client.health")
local interpolate = require("client.interpolate")
local lifecycle = require("client.lifecycle")
local restart = require("client.restart")
local schema = require("schema")
local store = require("client.store")
local tables = require("util.tables")
local test = require("tests.lib.test")
local fs = require("core.fs")

local SECOND = 1000000000

--- "prestart sidecar running", "main dead failed", "main leader pending" and so on.
local function task(words)
  local has = tables.set({})
  for word in words:gmatch("%S+") do
    has[word] = true
  end
  local hook = words:match("^%S+")
  local state = has.running and "running" or has.dead and "dead" or "pending"
  return {
    definition = {
      Name = words,
      Leader = has.leader,
      Lifecycle = hook ~= "main" and { Hook = hook, Sidecar = has.sidecar or false } or nil,
    },
    progress = {
      Launched = state ~= "pending",
      State = { State = state, Failed = has.failed or false, StartedAt = 10 * SECOND },
    },
  }
end

local function group(...)
  return tables.map({ ... }, task)
end

test.case("a task starts after those that its hook puts before it", function()
  for _, case in ipairs({
    { true, "main", "prestart dead", "prestart sidecar running" },
    { false, "main", "prestart running" },
    { false, "main", "prestart dead failed" },
    { false, "main", "prestart sidecar pending" },
    { false, "poststart", "main running", "main pending" },
    { true, "poststart", "main running", "main dead" },
    { false, "poststop", "main dead", "prestart sidecar running" },
    { true, "poststop", "main dead failed", "poststop pending" },
  }) do
    local tasks = group(table.unpack(case, 2))
    test.equal(lifecycle.may_start(tasks[1], tasks), case[1], table.concat(case, ", ", 2))
  end
end)

test.case("the tasks' states add up to a status and a reason to stop", function()
  for _, case in ipairs({
    { "pending", false, "main pending", "poststop pending" },
    { "running", false, "main running", "main dead" },
    { "running", "Sibling Task Failed", "main running", "main dead failed" },
    { "running", "Leader Task Dead", "main running", "main leader dead" },
    { "running", "Main Tasks Dead", "prestart sidecar running", "main dead" },
    { "running", "Main Tasks Dead", "main dead", "poststop pending" },
    { "failed", "Sibling Task Failed", "main dead", "main dead failed" },
    { "complete", "Main Tasks Dead", "main dead", "poststop dead" },
  }) do
    local tasks = group(table.unpack(case, 3))
    local reason = lifecycle.reason_to_stop(tasks)
    test.equal({ lifecycle.client_status(tasks), reason and reason().Type or false }, { case[1], case[2] })
  end
end)

test.case("restarts are counted within an interval", function()
  local policy = { Attempts = 1, Interval = 60 * SECOND, Delay = 4 * SECOND, Mode = "fail" }
  local progress = { WindowStart = SECOND, Attempts = 0 }
  test.equal(restart.decide(policy, progress, 2 * SECOND, 1), 5 * SECOND)
  local delay, event = restart.decide(policy, progress, 11 * SECOND, 0)
  test.equal({ delay, event.Type, event.FailsTask }, { nil, "Not Restarting", true })
  policy.Mode = "delay"
  test.equal(restart.decide(policy, progress, 11 * SECOND, 0), 50 * SECOND)
  test.equal(restart.decide(policy, progress, 62 * SECOND, 0), 4 * SECOND)
end)

test.case("health needs every task to run for long enough, by the deadline", function()
  local function judge(now, ...)
    return health.judge(
      group(...),
      { MinHealthyTime = 5 * SECOND, HealthyDeadline = 30 * SECOND },
      0,
      now * SECOND
    )
  end
  test.equal(judge(12, "main running", "prestart dead"), { review_at = 15 * SECOND })
  test.equal(judge(15, "main running", "poststop pending"), { healthy = true })
  test.equal(judge(20, "main running", "main pending"), { review_at = 30 * SECOND })
  test.equal(judge(30, "main running", "main pending").healthy, false)
  test.equal(judge(11, "main running", "prestart dead failed").healthy, false)
end)

test.case("config strings are templates, and env values are not", function()
  local expand = interpolate.with({ NAME = "web" }, { ["attr.kernel.name"] = "linux" })
  test.equal(expand("${NAME}-${attr.kernel.name} $HOME"), "web-linux $HOME")
  test.equal(expand('${NAME == "web" ? "WEB" : ""} $${NAME} ${env["NAME"]}'), "WEB ${NAME} web")
  test.fails("NOPE", expand("${NOPE}"))

  require("schema.allocation")
  local own =
    { Name = "t", Env = { A = "${meta.rack}/${NOPE}/${NOMAD_ALLOC_INDEX}", LOOP = "${LOOP}${LOOP}" } }
  local alloc =
    schema.type("Allocation"):copy({ ID = "id", Name = "j.g[7]", Job = { Meta = { ["a-b"] = "c" } } })
  local env = environment.build({
    alloc = alloc,
    group = {},
    task = own,
    root = "/r",
    host = {},
    node = { ["meta.rack"] = "r1" },
  })
  test.equal({ env.A, env.NOMAD_META_a_b, env.NOMAD_TASK_DIR }, { "r1/${NOPE}/7", "c", "/r/t/local" })
  test.equal(env.LOOP, ("${LOOP}"):rep(4))
end)

test.case("a driver's config has every mistake named", function()
  require("drivers.raw_exec")
  local decode = require("drivers.config").decode
  test.equal(decode("RawExecTask", { command = "sleep", args = { 600.0 } }).args, { "600" })
  local _, problem = decode("RawExecTask", { comand = "sleep", args = "600" })
  for _, part in ipairs({ 'no setting named "comand"', '"command" is required', '"args" must be a list' }) do
    test.contains(problem, part)
  end
end)

test.case("the state directory keeps the identity, and refuses what it cannot trust", function()
  local root = test.directory()
  local first = assert(store.open(root, true))
  local identity = assert(first:identity())
  test.fails("in use by another agent", store.open(root, true))
  assert(first:save_alloc({ ID = "a", Name = "j.g[0]" }))
  first:close()

  local second = assert(store.open(root, true))
  test.equal(second:identity(), identity)
  test.equal(assert(second:load())[1].alloc.Name, "j.g[0]")
  assert(fs.write(root .. "/allocs/a/state", "drover-client 99\n"))
  test.fails("has format 99", second:load())
  assert(fs.write(root .. "/allocs/a/state", "drover-client 1\n\x85"))
  test.fails("is damaged", second:load())
  second:close()
  assert(fs.write(root .. "/state.db", ""))
  test.fails("Nomad client", store.open(root, true))
end)

return test.run()
