--- A server with simulated nodes, for tests of where allocations go. Node N is "node-N", and has N as
--- its `${meta.n}`. Unless its shape says otherwise, it has four cores of 2,500 MHz and 4,000 MiB.
local cluster = require("tests.lib.cluster")
local fleet = require("tests.bench.fleet")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block = cluster.block

local Yard = {}
Yard.__index = Yard

function Yard.new(shapes, config)
  local server = cluster.server({ config = config })
  local nodes = fleet.register(#shapes, function(number)
    return tables.merge({ cores = 4, memory_mb = 4000, meta = { n = tostring(number) } }, shapes[number])
  end, server.ip)
  test.cleanup(function()
    nodes:close()
  end)
  return setmetatable({ server = server, fleet = nodes }, Yard)
end

--- A job of one task. `spec` lists what its `resources` hold, and may have `type`, `priority`, `count`,
--- `on` (a node's number), `port` (a static one), and more HCL for the `group` and the `top`.
function Yard.job(name, spec)
  local once = spec.type == "batch" or spec.type == "sysbatch"
  return cluster.job(
    name,
    ('type = "%s"\npriority = %d'):format(spec.type or "service", spec.priority or 50),
    spec.top or "",
    cluster.group(
      "g",
      "count = " .. (spec.count or 1),
      once and "" or block("update", "max_parallel = 0"),
      spec.on and block("constraint", 'attribute = "${meta.n}"', ('value = "%d"'):format(spec.on)) or "",
      spec.port and block("network", block('port "p"', "static = " .. spec.port)) or "",
      spec.group or "",
      cluster.task("t", spec.script, block("resources", table.unpack(spec)))
    )
  )
end

--- Runs a job, and returns the metrics of what could not be placed, and the evaluation.
function Yard:run(name, spec)
  local eval = self.server:wait_eval(self.server:run(Yard.job(name, spec)))
  return (eval.FailedTGAllocs or {}).g, eval
end

function Yard:configure(...)
  self.server:cli({ "operator", "scheduler", "set-config", ... })
end

--- A job's allocations that have this DesiredStatus, or "run"; each is read in full.
function Yard:allocs(name, desired)
  local found = {}
  for _, stub in ipairs(self.server:allocs(name)) do
    if stub.DesiredStatus == (desired or "run") then
      found[#found + 1] = assert(self.server.client.Alloc.GetAlloc({ AllocID = stub.ID }))
    end
  end
  return found
end

--- Runs a job that must fit, and returns its allocations.
function Yard:place(name, spec)
  test.equal((self:run(name, spec)), nil, "the failure of " .. name)
  return self:allocs(name)
end

function Yard:wait_placed(name, count)
  test.wait_for(name .. " to be placed", function()
    return #self:allocs(name) == (count or 1)
  end)
end

--- Stops a job, and has its allocations end.
function Yard:stop(name)
  self.server:wait_eval(self.server:api("DELETE", "/v1/job/" .. name).EvalID)
  self.fleet:finish(self.server:allocs(name))
end

return Yard
