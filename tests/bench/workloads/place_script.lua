--- `place`, with a script that scores every node for every job. Nomad has no scripts, and does `place` as it is.
local copies = require("tests.bench.copies")

local NODES, JOBS, COPIES = 1000, 100, 100

local SCRIPT = [[
return {
  name = "prefer-ssd",
  api = 1,
  hooks = {
    score_node = function(node)
      return (node.Meta.disk == "ssd" and 0.9 or -0.9) - tonumber(node.Meta.rack:match("%d+")) / 1000
    end,
  },
}]]

return {
  figures = {
    {
      key = "rate",
      label = "Place with a score script: placements",
      unit = "1/s",
      higher = true,
      target = 5,
    },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("server"):start()
    agent:wait_until_ready()
    local scripted = subject.name == "drover" and assert(agent.client.Script.Apply({ Source = SCRIPT }))
    local nodes <close> = copies.fleet(math.ceil(NODES * scale))
    local jobs = math.ceil(JOBS * scale)
    local rate = copies.place(agent, 1, jobs, COPIES)
    for name, alloc in pairs(copies.verify(agent, nodes, jobs * COPIES)) do
      assert(
        not scripted or nodes.nodes[alloc.NodeID].Meta.disk == "ssd",
        name .. " is not where the script prefers"
      )
    end
    assert(
      not scripted or agent.client.Script.Info({ Name = "prefer-ssd" }).Failures == 0,
      "the script failed"
    )
    return { rate = rate }
  end,
}
