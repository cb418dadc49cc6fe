--- Placing many copies on many nodes; then the server's memory, a list, and a restart after kill -9.
local copies = require("tests.bench.copies")
local measure = require("tests.bench.measure")
local sys = require("core.sys")

local NODES, JOBS, COPIES = 1000, 100, 100

local function time_list(agent)
  local began = sys.steady()
  local response = assert(agent.client:open("GET", "/v1/allocations"))
  repeat
    local piece, problem = response:read()
    assert(not problem, problem)
  until not piece
  return measure.ms_since(began)
end

local function time_restart(agent, allocs)
  local newest
  for _, alloc in pairs(allocs) do
    newest = newest and newest.CreateIndex >= alloc.CreateIndex and newest or alloc
  end
  return copies.restart(agent, newest.ID)
end

return {
  figures = {
    { key = "rate", label = "Place: placements", unit = "1/s", higher = true, target = 25 },
    { key = "anonymous", label = "Place: the server afterwards, anonymous", unit = "MiB", target = 10 },
    { key = "pss", label = "Place: the server afterwards, PSS", unit = "MiB", target = 5 },
    { key = "list", label = "Place: list all allocations", unit = "ms", target = 1 },
    { key = "restart", label = "Place: kill -9 to a consistent read", unit = "ms", target = 10 },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local nodes <close> = copies.fleet(math.ceil(NODES * scale))
    local jobs = math.ceil(JOBS * scale)
    local rate = copies.place(agent, 1, jobs, COPIES)

    local memory = measure.idle_memory(agent)
    local list = measure.median(5, function()
      return time_list(agent)
    end)
    local placed = copies.verify(agent, nodes, jobs * COPIES)
    nodes:close()
    local restart = time_restart(agent, placed)
    for name, alloc in pairs(copies.verify(agent, nodes, jobs * COPIES)) do
      assert(placed[name].ID == alloc.ID, name .. " did not outlast the kill")
    end
    return { rate = rate, anonymous = memory.anonymous, pss = memory.pss, list = list, restart = restart }
  end,
}
