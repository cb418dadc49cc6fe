return {
  summary = "Remove one instance of a service",
  usage = "<service> <id>",
  help = [[Nodes and servers remove instances by themselves; this is for one that is left over.]],
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(_, args, cli)
    local request = { ServiceName = args[1], ID = args[2] }
    cli:must("Error deleting service registration", cli.client.ServiceRegistration.DeleteByID(request))
    cli:say("Successfully deleted service registration")
  end,
}
