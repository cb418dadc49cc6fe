--- The log of any agent.
local api = require("api")
local tables = require("util.tables")

---@param name string
---@param declaration table
---@param action "follow"|"export"
local function log_method(name, declaration, action)
  api.method(
    name,
    tables.merge(declaration, {
      request = {
        { "PlainText", "bool", doc = "Send the text, and not JSON frames." },
        table.unpack(declaration.request),
      },
      query = tables.merge(declaration.query, { plain = "PlainText" }),
      any_agent = true,
      streams = true,
      content_type = function(request)
        return request.PlainText and "text/plain; charset=utf-8" or "application/json"
      end,
      allow = { agent = "read" },
      node = function(request, ctx)
        return nil, require("agent.monitor")[action](request, ctx.send, ctx.agent.config)
      end,
    })
  )
end

log_method("Agent.Monitor", {
  doc = "Follows an agent's log, at a level of the caller's choice.",
  route = "GET /v1/agent/monitor",
  query = { log_level = "LogLevel", log_json = "LogJSON", log_include_location = "LogIncludeLocation" },
  request = {
    { "LogLevel", "string", doc = "trace, debug, info, which is the default, warn or error." },
    { "LogJSON", "bool" },
    { "LogIncludeLocation", "bool", doc = "Refused." },
  },
}, "follow")

log_method("Agent.MonitorExport", {
  doc = "Reads what an agent has logged, from its file or from systemd's journal.",
  route = "GET /v1/agent/monitor/export",
  query = { on_disk = "OnDisk", logs_since = "LogsSince", service_name = "ServiceName", follow = "Follow" },
  request = {
    { "OnDisk", "bool", doc = "Read the file." },
    { "ServiceName", "string", doc = "The unit to read from the journal." },
    { "LogsSince", "string", doc = "How far back to go in the journal; 72h by default." },
    { "Follow", "bool", doc = "Wait for more from the journal." },
  },
}, "export")
