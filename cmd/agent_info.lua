local tables = require("util.tables")

return {
  summary = "Show the state of the agent",
  help = "Shows the figures that the agent keeps about itself. With -json or -t there is its configuration too.",
  flags = { "json", "t" },
  ---@param options table
  ---@param cli cmd.Session
  run = function(options, _, cli)
    local agent = cli:must("Error querying agent info", cli.client.Agent.Self({}))
    if options.json or options.t then
      local member = require("cmd.lib.data").plain("ServerMember", agent.member)
      cli:formatted(
        nil,
        options.t and { Config = agent.config, Member = member, Stats = agent.stats }
          or { config = agent.config, member = member, stats = agent.stats }
      )
      return
    end
    for part, figures in tables.sorted(agent.stats) do
      cli:say(part)
      for name, value in tables.sorted(figures) do
        cli:say("  %s = %s", name, value)
      end
    end
  end,
}
