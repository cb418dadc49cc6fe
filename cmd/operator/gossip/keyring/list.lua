local tables = require("util.tables")

---@type cmd.Command
return {
  summary = "List the gossip keys",
  help = "Lists the keys that the servers of all regions have, and warns of any that some of them lack.",
  run = function(_, _, cli)
    cli:say("Gathering installed encryption keys...")
    local report = cli:must("error", cli.client.Agent.ListKeys())
    cli:say("Key")
    for key, holders in tables.sorted(report.Keys) do
      cli:say(key)
      if holders < report.NumNodes then
        cli:warn("Only %d of %d servers have that key", holders, report.NumNodes)
      end
    end
  end,
}
