--- Placing with a spread over racks and an affinity: several jobs at once, then a large one alone.
local copies = require("tests.bench.copies")

local NODES, JOBS, COPIES, LARGE = 1000, 10, 100, 300

local WISHES = {
  Spreads = { { Attribute = "${meta.rack}", Weight = 100 } },
  Affinities = { { LTarget = "${meta.disk}", Operand = "=", RTarget = "ssd", Weight = 50 } },
}

--- The most that any job has on one rack, over the least that it could have; and the share on SSDs.
local function judge(nodes, allocs)
  local racks, rack_count, jobs, liked, total = {}, 0, {}, 0, 0
  for _, node in pairs(nodes.nodes) do
    rack_count, racks[node.Meta.rack] = rack_count + (racks[node.Meta.rack] and 0 or 1), true
  end
  for _, alloc in pairs(allocs) do
    local meta, job = nodes.nodes[alloc.NodeID].Meta, jobs[alloc.JobID] or { count = 0, most = 0, on = {} }
    jobs[alloc.JobID], job.on[meta.rack] = job, (job.on[meta.rack] or 0) + 1
    job.count, job.most = job.count + 1, math.max(job.most, job.on[meta.rack])
    liked, total = liked + (meta.disk == "ssd" and 1 or 0), total + 1
  end
  local worst = 0
  for _, job in pairs(jobs) do
    worst = math.max(worst, job.most / math.ceil(job.count / rack_count))
  end
  return worst, liked / total
end

return {
  figures = {
    { key = "rate", label = "Spread: placements, jobs of 100", unit = "1/s", higher = true, target = 40 },
    { key = "large", label = "Spread: placements, a job of 300", unit = "1/s", higher = true, target = 40 },
    { key = "fullest", label = "Spread: the fullest rack", unit = "even shares", target = 1 },
    { key = "liked", label = "Spread: copies that meet the affinity", unit = "share", higher = true },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local nodes <close> = copies.fleet(math.ceil(NODES * scale))
    local jobs = math.ceil(JOBS * scale)
    local rate = copies.place(agent, 1, jobs, COPIES, WISHES)
    local large = copies.place(agent, jobs + 1, jobs + 1, LARGE, WISHES)
    local fullest, liked = judge(nodes, copies.verify(agent, nodes, jobs * COPIES + LARGE))
    return { rate = rate, large = large, fullest = fullest, liked = liked }
  end,
}
