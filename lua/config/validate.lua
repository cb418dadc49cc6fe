--- The rules that span settings, and so can be checked only once all files are merged.

---@param join table
---@return boolean
local function joins(join)
  return #(join.RetryJoin or {}) + #(join.StartJoin or {}) > 0
end

---@param config table AgentConfig
---@return string[] problems
return function(config)
  local client, server, problems = config.Client, config.Server, {}
  local function refuse(broken, format, ...)
    problems[#problems + 1] = broken and format:format(...) or nil
  end
  refuse(
    not (client.Enabled or server.Enabled),
    "Must specify either server, client or dev mode for the agent."
  )
  local has_own_directories = not server.Enabled and client.StateDir ~= "" and client.AllocDir ~= ""
  refuse(
    config.DataDir == "" and not config.DevMode and not has_own_directories and #problems == 0,
    'Must specify "data_dir" config option or "data-dir" CLI flag'
  )
  refuse(
    client.MinDynamicPort > client.MaxDynamicPort,
    "client.min_dynamic_port (%d) is above client.max_dynamic_port (%d)",
    client.MinDynamicPort,
    client.MaxDynamicPort
  )
  refuse(#(client.ServerJoin.StartJoin or {}) > 0, "client.server_join.start_join is only for servers")
  refuse(
    joins(server) and joins(server.ServerJoin),
    "server.retry_join and server.start_join cannot be used together with server.server_join"
  )
  for path, entries in
    require("util.tables").sorted({
      ["client.server_join.retry_join"] = client.ServerJoin.RetryJoin,
      ["server.server_join.retry_join"] = server.ServerJoin.RetryJoin,
      ["server.server_join.start_join"] = server.ServerJoin.StartJoin,
      ["server.retry_join"] = server.RetryJoin,
      ["server.start_join"] = server.StartJoin,
    })
  do
    for position, entry in ipairs(entries) do
      local problem = require("join").check(entry)
      refuse(problem, "entry %d of %s: %s", position, path, problem)
    end
  end
  refuse(
    server.NonVotingServer and server.BootstrapExpect == 1,
    "server.non_voting_server cannot found a cluster, as -dev and bootstrap_expect = 1 do"
  )
  refuse(
    (server.JobDefaultPriority or 50) > (server.JobMaxPriority or 100),
    "server.job_default_priority is above server.job_max_priority"
  )
  local sinks = config.Audit.Sinks or {}
  refuse(sinks[2], "audit has %d sinks, and only one is supported", #sinks)
  refuse(
    config.Audit.Enabled and config.DataDir == "" and (sinks[1] and sinks[1].Path or "") == "",
    "audit needs a sink with a path, since there is no data_dir"
  )
  local introduction = require("config.introduction")(config)
  refuse(
    introduction.usual_ttl < 0 or introduction.usual_ttl > introduction.longest_ttl,
    "server.client_introduction.default_identity_ttl must be above 0, and not above max_identity_ttl"
  )
  for name, value in require("util.tables").sorted(config.HTTPAPIResponseHeaders) do
    refuse(
      not name:find("^[%w!#$%%&'*+.^_`|~-]+$") or value:find("[%z\r\n]"),
      "http_api_response_headers: %q is not a valid header",
      name
    )
  end
  return problems
end
