--- The agent that is asked.
local api = require("api")
local schema = require("schema")
local sys = require("core.sys")
require("api.methods.status")

api.method("Agent.Self", {
  doc = "Reads this agent's configuration, without its secrets, and its figures.",
  route = "GET /v1/agent/self",
  reply = { { "config", "any" }, { "member", "ServerMember" }, { "stats", "map[map[string]]" } },
  allow = { agent = "read" },
  agent = function(_, ctx)
    local stats = ctx.server and ctx.server:stats() or {}
    stats.client = ctx.client and ctx.client:stats()
    stats.runtime = {
      ["kernel.name"] = "linux",
      arch = sys.uname().machine,
      version = _VERSION,
      cpu_count = tostring(sys.cpus()),
    }
    return {
      config = require("json").decode(schema.type("AgentConfig"):to_json(ctx.agent.config)),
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
