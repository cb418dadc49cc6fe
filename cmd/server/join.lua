---@type cmd.Command
return {
  summary = "Join a server to others",
  usage = "<address> [<address>...]",
  help = [[
Has the server that is asked join those at the gossip addresses; the default port is its own.
One that answers is enough, since it introduces the rest. Joining a server of another region federates
the two regions.]],
  run = function(_, args, cli)
    local result = cli:must("Error joining", cli.client.Agent.Join({ Addresses = args }))
    if result.error ~= "" then
      cli:fail("Error joining: failed joining: %s", result.error)
    elseif result.warning ~= "" then
      cli:error(result.warning)
    end
    cli:say("Joined %d servers successfully", result.num_joined)
  end,
}
