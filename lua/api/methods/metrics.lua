--- The agent's metrics.
local api = require("api")

local PROMETHEUS_TEXT = "text/plain; version=0.0.4; charset=utf-8"

api.method("Agent.Metrics", {
  doc = "Reads this agent's metrics, as JSON or for Prometheus.",
  route = "GET /v1/metrics",
  request = { { "Format", "string", doc = "prometheus, for its text form." }, { "Pretty", "bool" } },
  query = { format = "Format", pretty = "Pretty" },
  streams = true,
  content_type = function(request)
    return request.Format == "prometheus" and PROMETHEUS_TEXT or "application/json"
  end,
  allow = "anyone",
  agent = function(request, ctx)
    local formats, settings = require("telemetry.formats"), assert(ctx.agent.config).Telemetry
    if request.Format ~= "prometheus" and request.Format ~= "json" and request.Format ~= "" then
      return nil, ("the format %q is not json or prometheus"):format(request.Format), 400
    elseif request.Format == "prometheus" and not settings.PrometheusMetrics then
      return nil, "Prometheus is not enabled: set telemetry.prometheus_metrics", 415
    end
    local format = request.Format == "prometheus" and formats.prometheus or formats.json
    return ctx.send(format(require("telemetry").read(ctx.agent), settings, request.Pretty))
  end,
})
