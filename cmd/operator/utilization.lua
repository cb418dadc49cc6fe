---@type cmd.Command
return {
  summary = "Export a report of the cluster's use",
  help = "Writes the snapshots that the servers have kept to a JSON file. Nothing is sent anywhere.",
  flags = {
    { "output", "string", "The file. By default it is here, and named after the time.", value = "path" },
    { "today-only", "bool", "Only the snapshots of the last 24 hours." },
    { "message", "string", "A note for the leader's log, and not for the file.", value = "text" },
  },
  run = function(options, _, cli)
    local request = { TodayOnly = options.today_only, Message = options.message }
    local reply = cli:must("Error generating bundle", cli.client.Operator.Utilization(request))
    local path = options.output or os.date("!nomad-utilization-%Y-%m-%dT%H-%M-%SZ.json") --[[@as string]]
    cli:must("Error writing bundle", require("util.files").replace(path, reply.Bundle))
    cli:say("Success! Utilization reporting bundle written to: %s", path)
  end,
}
