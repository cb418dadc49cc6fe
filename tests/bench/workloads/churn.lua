--- 100,000 short dispatched jobs, which simulated nodes complete, in ten rounds with a collection after each.
--- Then 1,000 that a real client runs. The most that is used in the last five rounds is set against the first five.
local async = require("async")
local duration = require("util.duration")
local fleet = require("tests.bench.fleet")
local json = require("json")
local measure = require("tests.bench.measure")
local sys = require("core.sys")
local tables = require("util.tables")
local usage = require("tests.bench.usage")

local SIMULATED, REAL, NODES, ROUNDS = 100000, 1000, 100, 10
local DISPATCHERS, MOST_OPEN = 32, 256

--- Room for four jobs, so that they go on many nodes. It takes no signed identity.
local SMALL_NODE = { cores = 1, memory_mb = 64, version = "1.10.0" }

local JOB = json.encode({
  Job = {
    ID = "short",
    Type = "batch",
    ParameterizedJob = { Payload = "optional" },
    TaskGroups = {
      {
        Name = "g",
        EphemeralDisk = { SizeMB = 150 },
        Tasks = {
          {
            Name = "t",
            Driver = "raw_exec",
            Config = { command = "/bin/true" },
            Resources = { CPU = 20, MemoryMB = 16 },
          },
        },
      },
    },
  },
})

local function dead_children(agent)
  local children = assert(agent.client.Job.Summary({ JobID = "short" })).Children
  return children and children.Dead or 0
end

--- Returns the median time of a dispatch. Only so many jobs are under way at once, so no queue builds up.
local function run_round(agent, first, count)
  local times, dead = {}, first
  measure.in_parallel(DISPATCHERS, count, function(number)
    while first + number - dead > MOST_OPEN do
      async.sleep(10 * duration.MILLISECOND)
      dead = dead_children(agent)
    end
    local began = sys.steady()
    assert(agent.client.Job.Dispatch({ JobID = "short" }))
    times[number] = measure.ms_since(began)
  end)
  agent:poll("every job had ended", function()
    return dead_children(agent) == first + count
  end)
  table.sort(times)
  return times[(count + 1) // 2]
end

local function verify_and_collect(agent, count)
  local completed, token = 0, nil
  repeat
    local page, meta = assert(agent.client.Alloc.List({ PerPage = 1000, NextToken = token }))
    for _, alloc in ipairs(page) do
      assert(alloc.ClientStatus == "complete", alloc.Name .. " is " .. alloc.ClientStatus)
    end
    completed, token = completed + #page, meta.NextToken
  until (token or "") == ""
  assert(completed == count, ("%d of %d jobs have run"):format(completed, count))
  assert(agent.client.System.GarbageCollect())
  assert(#assert(agent.client.Job.List()) == 1 and not assert(agent.client.Eval.List())[1], "garbage is left")
end

--- The files of the store grow and shrink with each snapshot, so it goes by the most of each half.
local function churn(agent, total, result, prefix)
  assert(agent:submit(JOB))
  local count, halves, began = math.ceil(total / ROUNDS), { {}, {} }, sys.steady()
  for round = 1, ROUNDS do
    local used = { latency = run_round(agent, (round - 1) * count, count) }
    used.memory, used.disk =
      usage.anonymous(agent), usage.disk(agent, prefix == "client_" and "server" or nil)
    verify_and_collect(agent, count)
    used.descriptors = usage.descriptors(agent)
    local half = halves[round <= ROUNDS / 2 and 1 or 2]
    for key, value in pairs(used) do
      half[key] = math.max(half[key] or 0, value)
    end
  end
  result[prefix .. "rate"] = count * ROUNDS / measure.ms_since(began) * 1000
  for key, value in pairs(halves[2]) do
    result[prefix .. key], result[prefix .. key .. "_ratio"] = value, value / halves[1][key]
  end
end

local function complete_all(nodes, member)
  local index = 0
  while true do
    local news
    news, index = assert(fleet.await_news(nodes.session, member, index))
    if news[1] then
      nodes:report(member.id, news, "complete")
    end
  end
end

local function on_simulated_nodes(subject, total, result)
  local agent <close> = subject:agent("server"):start()
  agent:wait_until_ready()
  local nodes <close> = fleet.register(NODES, function()
    return SMALL_NODE
  end)
  local tasks = tables.map(nodes.members, function(member)
    return function()
      complete_all(nodes, member)
    end
  end)
  async.race(function()
    churn(agent, total, result, "server_")
  end, table.unpack(tasks))
end

local function on_real_client(subject, total, result)
  local agent <close> = subject:agent("both"):start()
  churn(agent:wait_until_ready(), total, result, "client_")
end

local MEASURES = {
  { "memory", "anonymous memory", "MiB", 1.2 },
  { "disk", "on the disk", "MiB", 1.2 },
  { "descriptors", "descriptors", "", 1.2 },
  { "latency", "a dispatch", "ms", 1.5 },
}

local figures = {}
for prefix, title in tables.sorted({ server_ = "Churn: ", client_ = "Churn on a real client: " }) do
  figures[#figures + 1] = { key = prefix .. "rate", label = title .. "jobs", unit = "1/s", higher = true }
  for _, each in ipairs(MEASURES) do
    tables.extend(figures, {
      { key = prefix .. each[1], label = title .. each[2], unit = each[3] },
      {
        key = prefix .. each[1] .. "_ratio",
        label = title .. each[2] .. ", second half over first",
        unit = "",
        at_most = each[4],
      },
    })
  end
end

return {
  alone = true,
  on_request = true,
  figures = figures,
  run = function(subject, scale)
    local result = {}
    on_simulated_nodes(subject, SIMULATED * scale, result)
    on_real_client(subject, REAL * scale, result)
    return result
  end,
}
