--- The real state, writer, planner and placer, with a clock and nodes that a test moves by hand.
local Db = require("server.db")
local admission = require("jobspec.admission")
local canonical = require("jobspec.canonical")
local core = require("core.replica")
local duration = require("util.duration")
local jobspec = require("jobspec")
local json = require("json")
local planner = require("server.planner")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
local test = require("tests.lib.test")
local writes = require("server.writes")
require("schema.move")

local World = { MEMORY = 1000 }
World.__index = World

--- `changes` replace some of the settings.
function World.new(changes)
  local replica = assert(core.open({ dir = test.directory(), id = "a", address = "here", durable = false }))
  require("core.place").attach(replica, state.keys.PLACE)
  local settings = tables.merge(require("server.settings")(require("config").defaults(true)), changes)
  local writer = assert(require("core.thread").start("tests/lib/world_writer.lua", json.encode(settings)))
  local self = setmetatable({ replica = replica, writer = writer, settings = settings }, World)
  self.now, self.names = 1800000000 * duration.SECOND, {}
  assert(self:write("Leader.Establish", {}))
  return self
end

function World:__close()
  self.replica:close()
  self.writer:join()
end

function World:submit(message, callback)
  self.replica:submit(string.pack("i8", self.now) .. message, callback)
end

--- A refusal is returned, but an internal error is raised.
function World:write(method, request)
  local reply, problem =
    writes.submit_and_read(self, method, tables.merge({ Namespace = "default" }, request))
  assert(reply or not problem:find("^internal error"), problem)
  return reply, problem
end

--- How many rows the writer looks up while `work` runs; with `scanned`, how many it goes through in order.
function World:rows_read(work, scanned)
  local function so_far()
    local _, count = require("async").await(function(wake)
      self.replica:submit(scanned and "scanned" or "read", wake)
    end)
    return tonumber(count)
  end
  local before = so_far()
  work()
  return so_far() - before
end

function World:look(reader, ...)
  local db <close> = Db.reading(self.replica:view(), self.settings)
  db.now = self.now
  return reader(db, ...)
end

function World:index()
  return self:look(function(db)
    return db.index
  end)
end

function World.node_id(name)
  return ("%08x-0000-0000-0000-00000000000f"):format(name:byte())
end

--- Nodes have one-letter names, which are their secrets too. `more` has further fields of the node.
function World:add_node(name, meta, more)
  local id = World.node_id(name)
  self.names[id] = name
  assert(self:write("Node.Store", {
    Node = tables.merge({
      ID = id,
      SecretID = name,
      Name = name,
      Datacenter = "dc1",
      Status = "ready",
      Meta = meta,
      Drivers = { raw_exec = { Detected = true, Healthy = true } },
      NodeResources = {
        Cpu = { CpuShares = 10000 },
        Memory = { MemoryMB = World.MEMORY },
        Disk = { DiskMB = 100000 },
      },
    }, more),
  }))
end

function World:set_node(name, status)
  assert(self:write("Node.SetStatus", { NodeIDs = { World.node_id(name) }, Status = status }))
end

function World:node(name)
  return self:look(state.nodes.brief, World.node_id(name))
end

local JOB = [[
job "%s" {
  type     = "%s"
  priority = %d
  %s
  group "g" {
    count = %d
    %s
    task "t" {
      driver = "raw_exec"
      config {
        command = "version-%s"
      }
      kill_timeout = "%ds"
      resources {
        memory = %d
      }
    }
  }
}]]

--- `code` changes the task, and so replaces it; `tweak` changes it in place. A setting such as
--- `update.canary` is an attribute of a block of the group. `twin` adds a group like it, with no canaries.
--- `hcl` is further text for the group, and `job` for the job.
function World:register(id, settings)
  local blocks, text = {}, settings.hcl or ""
  for key, value in tables.sorted(settings) do
    local block, attribute = key:match("^(.*)%.(.*)$")
    if block then
      local literal = (tonumber(value) or value == "true" or value == "false") and value or json.encode(value)
      blocks[block] = ("%s%s = %s\n"):format(blocks[block] or "", attribute, literal)
    end
  end
  for block, body in tables.sorted(blocks) do
    text = ("%s%s {\n%s}\n"):format(text, block, body)
  end
  local s =
    tables.merge({ type = "service", priority = 50, count = 1, code = 0, tweak = 0, memory = 100 }, settings)
  text = JOB:format(id, s.type, s.priority, s.job or "", s.count, text, s.code, s.tweak + 1, s.memory)
  local job, errors = admission.run(canonical(assert(jobspec.parse(text))), self.settings)
  assert(job, errors[1])
  if s.twin then
    local update = tables.merge(job.TaskGroups[1].Update, { Canary = 0 })
    job.TaskGroups[2] = tables.merge(job.TaskGroups[1], { Name = "h", Update = update })
  end
  return self:write(
    "Job.Store",
    { JobID = id, NodePool = "default", PackedJob = schema.type("Job"):pack(job) }
  )
end

function World:allocs(id)
  return self:look(state.allocs.of_job, "default", id)
end

function World:moves(id)
  return tables.map(select(2, self:look(Db.scan, state.keys.moves("default", id))), function(packed)
    return (schema.type("Move"):unpack(packed))
  end)
end

--- Of the request's job, or else of the nodes.
function World:rebalance(request)
  local server = setmetatable({ replica = self.replica, settings = self.settings }, require("server.access"))
  function server.write_and_read(_, method, fields)
    return self:write(method, fields)
  end
  request = tables.merge({ Namespace = "default", Group = "", NodePool = "", Limit = 0 }, request)
  return require("server.rebalance")[request.JobID and "job" or "nodes"](server, request)
end

function World:deployment(id)
  return self:look(state.deployments.latest, "default", id)
end

--- What a node says of an allocation. It is refused while the node is out of touch.
function World:report(alloc, status, healthy)
  local report = { ID = alloc.ID, ClientStatus = status, DeploymentStatus = { Healthy = healthy } }
  report.TaskStates = { t = { StartedAt = alloc.RunningSince > 0 and alloc.RunningSince or self.now } }
  return self:write("Node.UpdateAlloc", { CallingNode = alloc.NodeID, Alloc = { report } })
end

--- Does for one allocation what a healthy node would. Returns whether there was anything to do.
function World:obey(alloc, healthy)
  if self:node(self.names[alloc.NodeID]).Status ~= "ready" or state.allocs.has_ended(alloc) then
    return false
  elseif alloc.DesiredStatus ~= "run" then
    return self:report(alloc, "complete")
  end
  local unjudged = healthy and (alloc.DeploymentStatus or {}).Healthy == nil
  return (alloc.ClientStatus ~= "running" or unjudged) and self:report(alloc, "running", healthy)
end

function World:evaluate(ticket)
  assert(planner.carry_out(
    function()
      return self:look(function(db)
        local eval = state.evals.get(db, ticket.ID)
        return state.evals.is_open(eval) and planner.read(db, ticket.Namespace, ticket.JobID) or nil
      end)
    end,
    ticket,
    function(method, request)
      return self:write(method, request)
    end,
    false,
    self
  ))
end

local function tickets(db, prefix)
  return tables.map(select(2, db:scan(prefix)), function(packed)
    return (schema.type("EvalTicket"):unpack(packed))
  end)
end

--- Runs evaluations, as the broker would, until none is left.
function World:schedule()
  for _ = 1, 100 do
    local waiting, capacity =
      self:look(tickets, state.keys.eval_queue()), self:look(Db.get, state.evals.CAPACITY)
    if capacity ~= self.capacity then
      self.capacity = capacity
      tables.extend(waiting, self:look(tickets, state.keys.blocked_evals()))
    end
    if not waiting[1] then
      return
    end
    for _, ticket in ipairs(waiting) do
      self:evaluate(ticket)
    end
  end
  error("evaluations keep making evaluations")
end

--- Lets time pass, stopping at each timer.
function World:wait(time)
  local finish = self.now + time
  repeat
    self.now = math.max(self.now, math.min(self:look(state.timers.next) or finish, finish))
    assert(self:write("Leader.FireTimers", {}))
    self:schedule()
  until self.now == finish
end

return World
