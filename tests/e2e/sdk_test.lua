--- The public SDK, and the example scripts and commands.
local async = require("async")
local cluster = require("tests.lib.cluster")
local drover = require("sdk.library").drover
local files = require("util.files")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local EXAMPLES = assert(fs.realpath("examples"))

local function idle_job(name, count)
  local task = { "t", driver = "raw_exec", config = { command = "/bin/true" } }
  return assert(drover.job({ name, group = { "g", count = count, task = task } }))
end

local function ids(list)
  return tables.map(list, function(item)
    return item.ID
  end)
end

local function check_lists(client)
  local names = { "a", "b", "c", "d", "e" }
  local replies, problems = drover.parallel(names, function(name)
    return client.Job.Register({ Job = idle_job(name, 0) })
  end, { limit = 2 })
  test.equal({ #replies, problems }, { 5 })
  local page, meta = client.Job.List({ PerPage = 2 })
  test.equal({ #page, meta.NextToken ~= "" }, { 2, true })
  test.equal(ids(client.Job.List:all({ PerPage = 2 })), names)
  local seen = {}
  for job in client.Job.List:each({ PerPage = 1, Filter = 'ID != "b"' }) do
    seen[#seen + 1] = job.ID
  end
  test.equal(seen, { "a", "c", "d", "e" })
  test.equal(client.Job.List:all({ Prefix = "none" }), {})
  test.fails("Unexpected response code", client.Job.List:all({ Filter = "(" }))
  test.raises("Unexpected response code", client.Job.List:each({ Filter = "(" }))
end

local function check_writes(client)
  test.equal(
    { client.Job.GetJob({ JobID = "none" }) },
    { nil, "Unexpected response code: 404 (job not found)", 404 }
  )
  local job = assert(client.Job.GetJob({ JobID = "a" }))
  job.Meta = { owner = "ops" }
  test.equal(assert(client.Job.Plan({ Job = job, Diff = true })).Diff.Type, "Edited")
  assert(client.Job.Register({ Job = job, EnforceIndex = true, JobModifyIndex = job.JobModifyIndex }))
  test.equal(client.Job.GetJob({ JobID = "a" }).Meta, { owner = "ops" })

  assert(client.Namespace.UpsertNamespaces({ Name = "ops" }))
  client.namespace = "default"
  local events <close> = assert(client.Event.Stream({ Topic = { "Job:own" }, Namespace = "ops" }))
  assert(client.Job.Register({ Job = tables.merge(idle_job("own", 0), { Namespace = "ops" }) }))
  for line in events:lines() do
    local event = (drover.json.decode(line).Events or {})[1]
    if event then
      test.equal({ event.Type, event.Namespace }, { "JobRegistered", "ops" })
      break
    end
  end
  for _, value in ipairs({ "r1", drover.json.null }) do
    local reply = assert(client.NodeMeta.Apply({ Meta = { rack = value } }))
    test.equal((reply.Meta or {}).rack, value == "r1" and value or nil)
  end

  assert(client.Variables.Apply({ Path = "app/db", Items = { user = "u" }, CheckIndex = 0 }))
  test.equal(
    select(3, client.Variables.Apply({ Path = "app/db", Items = { user = "v" }, CheckIndex = 0 })),
    409
  )
  test.equal(client.Variables.Read({ Path = "app/db" }).Items, { user = "u" })
  local held = assert(client.Variables.Apply({ Path = "app/db", Op = "lock-acquire", Lock = { TTL = "1m" } }))
  assert(client.Variables.RenewLock({ Path = "app/db", LockID = held.Lock.ID }))

  assert(client.ACL.UpsertPolicies({ Name = "p", Rules = 'node { policy = "read" }' }))
  local policy = assert(client.ACL.GetPolicy({ Name = "p" }))
  policy.Description = "changed"
  assert(client.ACL.UpsertPolicies(policy))
  test.equal(client.ACL.GetPolicy({ Name = "p" }).Description, "changed")
  local token = assert(client.ACL.UpsertTokens({ Type = "client", Policies = { "p" } }))
  test.equal(select(3, client.Job.List({ AuthToken = token.SecretID })), 403)
  assert(client.ACL.DeleteTokens({ AccessorID = token.AccessorID }))
  assert(client.ACL.DeletePolicies({ Name = "p" }))
  test.equal(client.ACL.ListPolicies(), {})
end

local function check_examples(agent, client)
  assert(fs.symlink(cluster.DROVER, agent.directory .. "/drover"))
  local env =
    { PATH = agent.directory .. ":" .. os.getenv("PATH"), DROVER_COMMANDS_DIR = EXAMPLES .. "/commands" }
  local function script(name, args, code)
    return agent:cli(args, { program = ("%s/cli/%s.lua"):format(EXAMPLES, name), env = env, code = code }).stdout
  end
  local log = agent.directory .. "/follow"
  local follower <close> = assert(process.spawn({ EXAMPLES .. "/cli/follow.lua", "web" }, {
    env = tables.merge(env, agent.cli_env, { NOMAD_ADDR = agent.address }),
    stdout = { file = log },
  }))
  test.wait_for("the follower", function()
    return files.read(log) == "no such job\n"
  end)
  test.equal(script("deploy", { "web", "2" }), "Deployment completed successfully\n")
  local outputs = script("everywhere", { "web", "idle", "/bin/sh", "-c", "echo $NOMAD_ALLOC_INDEX" })
  test.contains(outputs, "web.main[0]: 0\n")
  test.contains(outputs, "web.main[1]: 1\n")
  test.contains(script("everywhere", { "web", "idle", "/bin/false" }, 1), "exit code 1")

  local alloc = agent:allocs("web")[1]
  local request = {
    AllocID = alloc.ID,
    Task = "idle",
    LogType = "stdout",
    PlainText = true,
    Follow = true,
    Origin = "start",
  }
  local logs <close> = assert(client.FileSystem.Logs(request))
  test.equal(logs:lines()(), "ready as " .. alloc.Name)

  local usage = agent:cli({ "job", "usage", "-at-least=1" }, { program = cluster.DROVER, env = env })
  test.equal(usage.stdout, "job  cpu  memory\nweb  40   64\n")
  test.contains(
    agent:cli({ "job", "usage", "nope" }, { program = cluster.DROVER, env = env, code = 1 }).stderr,
    "nope: "
  )
  local line = { program = cluster.DROVER, env = env, stdin = "drover job usage -sort cpu a w" }
  test.equal(agent:cli({ "completion", "-line" }, line).stdout, "web\n")
  line.stdin = "drover alloc logs " .. alloc.ID:sub(1, 7)
  test.equal(agent:cli({ "completion", "-line" }, line).stdout, alloc.ID .. "\n")

  assert(client.Job.Deregister({ JobID = "web" }))
  test.equal(follower:wait(), 0)
  test.contains(files.read(log), "version 0 is running\n")
end

test.case("pages, writes, streams, and runs the examples", function()
  local agent = cluster.dev({ acl = true })
  local client = assert(drover.connect({ address = agent.address, token = agent.token }))
  check_lists(client)
  check_writes(client)
  check_examples(agent, client)
end)

test.case("a watch outlasts a restart of the agent, and wait_for gives up in time", function()
  local agent = cluster.server()
  local client, versions = assert(drover.connect({ address = agent.address })), {}
  local _ <close> = async.spawn(function()
    for job in client.Job.GetJob:watch({ JobID = "w" }) do
      versions[job and job.Version or "absent"] = true
    end
  end)
  for _, step in ipairs({ "absent", 0, 1 }) do
    if step == 1 then
      agent:kill()
      agent:start():wait_leader()
    end
    assert(
      step == "absent"
        or client.Job.Register({ Job = tables.merge(idle_job("w", 0), { Priority = 10 + step }) })
    )
    test.wait_for("version " .. step, function()
      return versions[step]
    end)
  end
  local function is_urgent(job)
    return job.Priority == 90
  end
  test.fails(
    "timed out after 200ms waiting for Job.GetJob",
    client.Job.GetJob:wait_for({ JobID = "w" }, is_urgent, "200ms")
  )
  async.spawn(client.Job.Register, { Job = tables.merge(idle_job("w", 0), { Priority = 90 }) })
  test.equal(client.Job.GetJob:wait_for({ JobID = "w" }, is_urgent).Version, 2)
end)

return test.run()
