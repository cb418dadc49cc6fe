--- The agent that is asked.
local api = require("api")
local schema = require("schema")
local sys = require("core.sys")
require("api.methods.status")

--- The configuration as JSON has it, without the credentials in its lists of servers to join.
---@param config table an AgentConfig
---@return table
local function shown(config)
  local plain = require("json").decode(schema.type("AgentConfig"):to_json(config))
  for _, block in ipairs({ plain.Server, plain.Server.ServerJoin, plain.Client.ServerJoin }) do
    for _, entries in ipairs({ block.RetryJoin, block.StartJoin }) do
      for position, entry in ipairs(type(entries) == "table" and entries or {}) do
        entries[position] = require("join.providers").redact(entry)
      end
    end
  end
  return plain
end

api.method("Agent.Self", {
  doc = "Reads this agent's configuration, without its secrets, and its figures.",
  route = "GET /v1/agent/self",
  reply = { { "config", "any" }, { "member", "ServerMember" }, { "stats", "map[map[string]]" } },
  allow = { agent = "read" },
  agent = function(_, ctx)
    local stats = ctx.server and ctx.server:stats() or {}
    stats.client = ctx.client and ctx.client:stats()
    local config = assert(ctx.agent.config)
    stats.audit = config.Audit.Enabled and require("audit").stats(config) or nil
    stats.dns = config.DNS.Enabled and require("dns").stats(config.DNS) or nil
    stats.runtime = {
      ["kernel.name"] = "linux",
      arch = sys.uname().machine,
      version = _VERSION,
      cpu_count = tostring(sys.cpus()),
    }
    return {
      config = shown(config),
      member = ctx.server and ctx.server:member(),
      stats = stats,
    }
  end,
})

schema.record("HalfHealth", { { "ok", "bool" }, { "message", "string" } })
schema.record("AgentHealth", { omitempty = true, { "client", "?HalfHealth" }, { "server", "?HalfHealth" } })

api.method("Agent.Health", {
  doc = "Whether this agent's server knows a leader, and its client a server. If not, the status is 500.",
  route = "GET /v1/agent/health",
  request = { { "Type", "string", doc = "client or server, to ask about one half." } },
  query = { type = "Type" },
  reply = "AgentHealth",
  allow = "anyone",
  agent = function(request, ctx)
    local health, well = {}, true
    for _, half in ipairs({ "client", "server" }) do
      if request.Type == half or request.Type == "" and ctx[half] then
        local ok, message = false, half .. " not enabled"
        if ctx[half] then
          ok, message = ctx[half]:healthy()
        end
        health[half], well = { ok = ok, message = ok and "ok" or message }, well and ok
      end
    end
    return well and health or nil, schema.type("AgentHealth"):to_json(health), 500
  end,
})

api.method("Agent.Servers", {
  doc = "Lists the servers that this agent's client knows.",
  route = "GET /v1/agent/servers",
  reply = "[]string",
  allow = { agent = "read" },
  agent = function(_, ctx)
    return ctx.client and ctx.client:servers(), "Invalid method", 501
  end,
})

schema.record("SchedulerThreads", {
  { "server_id", "string" },
  { "num_schedulers", "int" },
  { "enabled_schedulers", "[]string" },
})

local JOB_TYPES = { "service", "batch", "system", "sysbatch", "_core" }

---@param ctx api.Context
---@return table? reply, string? problem, integer? status
local function scheduler_threads(ctx)
  local server = ctx.server
  return server and {
    server_id = server:member().Name,
    num_schedulers = server.schedulers.size,
    enabled_schedulers = JOB_TYPES,
  },
    "this agent is not a server",
    400
end

schema.record("SchedulerThread", {
  { "id", "string" },
  { "enabled_schedulers", "[]string" },
  { "started", "time" },
  { "status", "string", doc = "Started, or Paused if it is past `num_schedulers`." },
  { "workload_status", "string", doc = "Scheduling, or WaitingToDequeue." },
})
schema.record("SchedulerStatus", { { "server_id", "string" }, { "schedulers", "[]SchedulerThread" } })

api.method("Agent.ListSchedulers", {
  doc = "Lists this server's scheduler threads. One starts only when the others are busy.",
  route = "GET /v1/agent/schedulers",
  reply = "SchedulerStatus",
  allow = { agent = "read" },
  agent = function(_, ctx)
    if not ctx.server then
      return nil, "this agent is not a server", 400
    end
    local pool, threads = ctx.server.schedulers, {}
    for position, worker in ipairs(pool.threads) do
      threads[position] = {
        id = worker.id,
        enabled_schedulers = JOB_TYPES,
        started = worker.started,
        status = position <= pool.size and "Started" or "Paused",
        workload_status = worker.load > 0 and "Scheduling" or "WaitingToDequeue",
      }
    end
    return { server_id = ctx.server:member().Name, schedulers = threads }
  end,
})

api.method("Agent.GetSchedulers", {
  doc = "How many scheduler threads this server may use.",
  route = "GET /v1/agent/schedulers/config",
  reply = "SchedulerThreads",
  allow = { agent = "read" },
  agent = function(_, ctx)
    return scheduler_threads(ctx)
  end,
})

api.method("Agent.SetSchedulers", {
  doc = "Changes that until the next start or reload. With 0, nothing is scheduled while this server leads.",
  route = "PUT /v1/agent/schedulers/config",
  request = { { "num_schedulers", "int" }, { "enabled_schedulers", "[]string" } },
  reply = "SchedulerThreads",
  allow = { agent = "write" },
  agent = function(request, ctx)
    local tables = require("util.tables")
    local ok, problem = require("config").check_schedulers(request.num_schedulers)
    if not ok then
      return nil, problem, 400
    elseif
      not tables.deep_equal(tables.set(request.enabled_schedulers or JOB_TYPES), tables.set(JOB_TYPES))
    then
      return nil, "enabled_schedulers must name them all: " .. table.concat(JOB_TYPES, ", "), 400
    elseif ctx.server then
      ctx.server:set_schedulers(request.num_schedulers)
    end
    return scheduler_threads(ctx)
  end,
})
