--- What users do during a soak, through any server, and a record of what was acknowledged.
local async = require("async")
local cluster = require("tests.lib.cluster")
local duration = require("util.duration")
local json = require("json")
local tables = require("util.tables")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local Work = {}
Work.__index = Work

Work.SERVICES = { "rolling", "canary" }

local PATIENCE = 3 * duration.SECOND
local QUICK = { 'min_healthy_time = "200ms"', 'health_check = "task_states"' }

--- The decoded reply to a request, or nil if it failed or no answer came in time.
function Work:ask(verb, target, body)
  local server = self.servers[math.random(#self.servers)]
  local _, response = async.timeout(PATIENCE, function()
    return server.link:request(verb, target, nil, body and json.encode(body))
  end)
  return response and response.status == 200 and (response.body == "" or json.decode(response.body)) or nil
end

local function service(name)
  local canary = name == "canary" and "canary = 1\nauto_promote = true" or ""
  return job(
    name,
    group(
      "g",
      block("update", "max_parallel = 2", canary, table.unpack(QUICK)),
      block("migrate", table.unpack(QUICK)),
      block("reschedule", 'delay = "5s"', 'delay_function = "constant"', "unlimited = true"),
      block("network", block('port "http"')),
      block("service", ("name = %q"):format(name), 'provider = "nomad"', 'port = "http"'),
      task("t", "exec sleep 100000")
    )
  )
end

function Work:deploy()
  local name = Work.SERVICES[math.random(#Work.SERVICES)]
  local next_job = self.jobs[name]
  self.versions = self.versions + 1
  next_job.TaskGroups[1].Count = math.random(2, 5)
  next_job.TaskGroups[1].Tasks[1].Env = { VERSION = tostring(self.versions) }
  local reply = self:ask("PUT", "/v1/jobs", { Job = next_job })
  if reply then
    self.deployed[name] = { version = self.versions, index = reply.JobModifyIndex }
    self.counts.deployments = self.counts.deployments + 1
  else
    self.in_doubt[self.versions] = true
  end
end

function Work:drain()
  local path = "/v1/node/" .. self.clients[math.random(#self.clients)].node_id
  if self:ask("PUT", path .. "/drain", { DrainSpec = { Deadline = 4 * duration.SECOND } }) then
    self.counts.drains = self.counts.drains + 1
    async.sleep(math.random(5000) * duration.MILLISECOND)
  end
  self:ask("PUT", path .. "/drain", { MarkEligible = true })
end

function Work:dispatch()
  local reply = self:ask("PUT", "/v1/job/errand/dispatch", {})
  if reply then
    self.dispatched[reply.DispatchedJobID], self.counts.dispatches = true, self.counts.dispatches + 1
  end
end

--- Adds one to a variable by check-and-set. So it is at least what was acknowledged, and at most what was sent.
function Work:count()
  local read = self:ask("GET", "/v1/var/counter")
  if read then
    local value = tonumber(read.Items.value)
    assert(
      value >= self.counts.increments,
      ("read %d after %d increments"):format(value, self.counts.increments)
    )
    self.increments_sent = self.increments_sent + 1
    if
      self:ask("PUT", "/v1/var/counter?cas=" .. read.ModifyIndex, { Items = { value = tostring(value + 1) } })
    then
      self.counts.increments = self.counts.increments + 1
    end
  end
end

--- Each kind of work, and the most milliseconds between two of it.
local PACES = { deploy = 3000, drain = 6000, dispatch = 500, count = 100 }

--- Works until the moment, on the steady clock.
function Work:run(ends)
  async.all(tables.map(tables.keys(PACES), function(kind)
    return function()
      while require("core.sys").steady() < ends do
        self[kind](self)
        async.sleep(math.random(PACES[kind]) * duration.MILLISECOND)
      end
    end
  end))
end

function Work.new(servers, clients)
  local self =
    setmetatable({ servers = servers, clients = clients, jobs = {}, deployed = {}, dispatched = {} }, Work)
  self.versions, self.increments_sent, self.in_doubt = 0, 0, {}
  self.counts = { deployments = 0, drains = 0, dispatches = 0, increments = 0 }
  local first = servers[1]
  for _, name in ipairs(Work.SERVICES) do
    self.jobs[name] = first:put("/v1/jobs/parse", { JobHCL = service(name), Canonicalize = true })
    self.jobs[name].TaskGroups[1].Tasks[1].Env = { VERSION = "0" }
    self.deployed[name] =
      { version = 0, index = first:put("/v1/jobs", { Job = self.jobs[name] }).JobModifyIndex }
  end
  local errand = task("t", "echo $NOMAD_JOB_ID >>$DIR/errands")
  first:run(job("errand", 'type = "batch"', block("parameterized"), group("g", errand)))
  first:run(job("everywhere", 'type = "system"', group("g", task("t", "exec sleep 100000"))))
  first:put("/v1/var/counter", { Items = { value = "0" } })
  return self
end

return Work
