---@type cmd.Command
return {
  summary = "Show or replace a client's list of servers",
  usage = "[<server>...]",
  help = [[
Asks the client at -address, and no other. A new list lasts until the client's next heartbeat, whose
reply lists the servers of the cluster that it reached.]],
  flags = {
    { "servers", "bool", "List the servers that the client knows." },
    { "update-servers", "bool", "Replace them with the arguments. The port is 4647 unless one is given." },
  },
  run = function(options, args, cli)
    if options.update_servers then
      if not args[1] then
        cli:misuse("If the '-update-servers' flag is set, at least one server argument must be provided")
      end
      cli:must("Error updating server list", cli.client.Agent.SetServers({ Addresses = args }))
      cli:say("Updated server list")
    elseif not options.servers then
      cli:misuse("The '-servers' or '-update-servers' flag(s) must be set")
    elseif args[1] then
      cli:misuse("Servers can be given only with -update-servers")
    else
      for _, address in ipairs(cli:must("Error querying server list", cli.client.Agent.Servers())) do
        cli:say(address)
      end
    end
  end,
}
