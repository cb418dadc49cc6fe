---@type cmd.Command
return {
  summary = "Show the agent's metrics",
  help = "Prints the metrics of the agent that is asked, as JSON unless -format says otherwise.",
  flags = {
    "json",
    "t",
    { "pretty", "bool", "Indent the JSON." },
    { "format", "string", "The form to ask for: prometheus, or json.", value = "name" },
  },
  run = function(options, _, cli)
    local request = { Format = options.format, Pretty = options.pretty }
    local response = cli:must("Error getting metrics", cli.client.Agent.Metrics(request))
    local text = cli:must("Error getting metrics", response:read_all())
    if (options.json or options.t) and options.format ~= "prometheus" then
      cli:formatted(nil, require("json").decode(text))
    else
      cli:write((text:gsub("[^\n]$", "%0\n")))
    end
  end,
}
