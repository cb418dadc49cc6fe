--- What a validating script costs: the same new jobs on a server with one, and on a server without.
local Servers = require("tests.bench.servers")
local files = require("util.files")
local json = require("json")
local measure = require("tests.bench.measure")
local sys = require("core.sys")

--- The machine's speed drifts by more than a script costs, so the turns are short and many.
local ROUNDS, JOBS, CONNECTIONS = 101, 400, 64

local function owned(id, count)
  local body = json.decode(Servers.job(id))
  body.Job.Meta, body.Job.TaskGroups[1].Count = { owner = "bench" }, count
  return json.encode(body)
end

local function rate_of(agent, bodies)
  local began = sys.steady()
  measure.in_parallel(CONNECTIONS, #bodies, function(number)
    assert(agent:submit(bodies[number]))
  end)
  local rate = #bodies / measure.ms_since(began)
  Servers.drain(agent)
  return rate
end

local function share_with(subject, scale, name, refused)
  local plain <close> = subject:agent("server", 1):start():wait_until_ready()
  local scripted <close> = subject:agent("server", 2):start():wait_until_ready()
  assert(scripted.client.Script.Apply({ Source = assert(files.read("examples/scripts/" .. name .. ".lua")) }))
  local share = measure.median(math.ceil(ROUNDS * scale), function(round)
    local bodies, rates = {}, {}
    for number = 1, math.ceil(JOBS * scale) do
      bodies[number] = owned(("job-%d-%d"):format(round, number), 1)
    end
    for _, agent in ipairs(round % 2 == 0 and { plain, scripted } or { scripted, plain }) do
      rates[agent] = rate_of(agent, bodies)
    end
    return rates[scripted] / rates[plain]
  end)
  assert(plain:submit(refused) and not scripted:submit(refused), "the script refuses nothing")
  assert(scripted.client.Script.Info({ Name = name }).Failures == 0, "the script failed")
  return share
end

return {
  alone = true,
  figures = {
    {
      key = "share",
      label = "With a validating script: new jobs, of the rate without",
      unit = "share",
      at_least = 0.9,
    },
    { key = "tasks", label = "With one that reads every task", unit = "share", at_least = 0.9 },
  },
  run = function(subject, scale)
    return {
      share = share_with(subject, scale, "require-owner", Servers.job("unowned")),
      tasks = share_with(subject, scale, "limit-resources", owned("large", 100)),
    }
  end,
}
