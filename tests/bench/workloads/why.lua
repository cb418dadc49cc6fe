--- How long `job why` takes on a large fleet.
local copies = require("tests.bench.copies")
local json = require("json")
local measure = require("tests.bench.measure")
local sys = require("core.sys")

local NODES, JOBS, COPIES, ROUNDS = 10000, 100, 100, 21

local function submit_misfit(agent, id, memory, rack)
  local task = { Name = "t", Driver = "raw_exec", Config = { command = "/bin/true" } }
  task.Resources = { CPU = 100, MemoryMB = memory }
  local constraints = {
    { LTarget = "${meta.disk}", Operand = "=", RTarget = "hdd" },
    { LTarget = "${meta.rack}", Operand = "regexp", RTarget = rack },
  }
  local job =
    { ID = id, Constraints = constraints, TaskGroups = { { Name = "g", Count = 3, Tasks = { task } } } }
  assert(agent:submit(json.encode({ Job = job })))
  agent:poll(id .. " was blocked", function()
    return assert(agent.client.Job.Summary({ JobID = id })).Summary.g.Queued == 3
  end)
end

local function check_placement(why, nodes)
  local placement, removed = why.Placements[1], 0
  for _, rule in ipairs(placement.Rules) do
    removed = removed + rule.Nodes
  end
  assert(removed == nodes and placement.Nodes == nodes, ("the rules account for %d nodes"):format(removed))
  assert(#placement.Misses == 3 and placement.Misses[1].Problems[1], "there are no nearest misses")
end

return {
  alone = true,
  figures = { { key = "slowest", label = "Why: an answer on 10,000 nodes", unit = "ms", at_most = 100 } },
  run = function(subject, scale)
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local count = math.ceil(NODES * scale)
    local nodes <close> = copies.plain_fleet(count)
    copies.place(agent, 1, math.ceil(JOBS * scale), COPIES)
    submit_misfit(agent, "too-large", 40 * 1024, "^rack-")
    submit_misfit(agent, "unsuited", 256, "^shelf-")

    local function time(request, check)
      return measure.median(ROUNDS, function()
        local began = sys.steady()
        local why = assert(agent.client.Job.Why(request))
        local took = measure.ms_since(began)
        check(why, count)
        return took
      end)
    end
    local one_node = time({ JobID = "job-1", NodeID = (next(nodes.nodes)) }, function(why)
      assert(
        why.Node[1].BestScore ~= 0 and (why.Node[1].Fits or why.Node[1].Problems[1]),
        "the node is not explained"
      )
    end)
    local full, unsuited =
      time({ JobID = "too-large" }, check_placement), time({ JobID = "unsuited" }, check_placement)
    return { slowest = math.max(full, unsuited, one_node) }
  end,
}
