--- The `telemetry` block.
local declare = require("schema.config.declare")

---@param text string
---@return string?
local function interval(text)
  local length, problem = require("util.duration").parse(text)
  return length and length <= 0 and "it must be longer than 0" or problem
end

---@param text string
---@return string?
local function address(text)
  local host, problem = require("net").split(text, 0)
  return not host and problem --[[@as string]] or nil
end

---@param rule string
---@return string?
local function signed(rule)
  return not rule:find("^[+-]") and "it must start with + or -" or nil
end

-- stylua: ignore
declare.record("TelemetryConfig", {
  strict = true,
  { "CollectionInterval", "string", "Time between readings.", default = "1s", check = interval },
  { "InMemoryCollectionInterval", "string", "The span that `/v1/metrics` sums over.", default = "10s", check = interval },
  { "InMemoryRetentionPeriod", "string", "How long the quantiles of an idle timing are shown.", default = "1m", check = interval },
  { "PrometheusMetrics", "bool", "Serve metrics in Prometheus's format." },
  { "PublishNodeMetrics", "bool", "Report the node's use of resources." },
  { "PublishAllocationMetrics", "bool", "Report each allocation's." },
  { "IncludeAllocMetadataInMetrics", "bool", "Label those with the allocation's `meta`." },
  { "AllowedMetadataKeysInMetrics", "[]string", "Only with these keys." },
  { "DisableHostname", "bool", "Leave out the `host` label." },
  { "UseNodeName", "bool", "Put the node's name there instead." },
  { "PrefixFilter", "[]string", "Prefixes to keep (`+`) or drop (`-`).", check = signed },
  { "FilterDefault", "?bool", "Keep what no prefix matches." },
  { "DisableDispatchedJobSummaryMetrics", "bool", "Leave out the summaries of dispatched jobs." },
  { "DisableQuotaUtilizationMetrics", "bool", "Leave out quotas." },
  { "DisableRPCRateMetricsLabels", "bool", "Do not label RPC rates with their callers." },
  { "DisableAllocationHookMetrics", "?bool", "Leave out the timings of an allocation's setup.", default = false },
  { "StatsdAddr", "string", "A statsd server to send to.", hcl = "statsd_address", check = address },
  { "StatsiteAddr", "string", "A statsite server to send to.", hcl = "statsite_address", check = address },
  { "DataDogAddr", "string", "A DogStatsD server to send to.", hcl = "datadog_address", check = address },
  { "DataDogTags", "[]string", "Tags for it, as `name:value`.", hcl = "datadog_tags" },
  { "CirconusAPIToken", "string", "Circonus: the token.", secret = true },
  { "CirconusAPIApp", "string", "Circonus: the token's application." },
  { "CirconusAPIURL", "string", "Circonus: the API's address.", hcl = "circonus_api_url" },
  { "CirconusSubmissionInterval", "string", "Circonus: time between submissions." },
  { "CirconusCheckSubmissionURL", "string", "Circonus: where to submit.", hcl = "circonus_submission_url" },
  { "CirconusCheckID", "string", "Circonus: an existing check." },
  { "CirconusCheckForceMetricActivation", "string", "Circonus: turn on metrics that are off." },
  { "CirconusCheckInstanceID", "string", "Circonus: this agent's identity." },
  { "CirconusCheckSearchTag", "string", "Circonus: a tag by which to find the check." },
  { "CirconusCheckDisplayName", "string", "Circonus: a new check's name." },
  { "CirconusCheckTags", "string", "Circonus: a new check's tags." },
  { "CirconusBrokerID", "string", "Circonus: a new check's broker." },
  { "CirconusBrokerSelectTag", "string", "Circonus: a tag by which to pick a broker." },
})
