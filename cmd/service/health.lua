local format = require("cmd.lib.format")
local net = require("net")

---@type cmd.Command
return {
  summary = "Show which instances of a service are healthy",
  usage = "<service>",
  help = [[
Shows how the checks of each instance stand: success, failure, or pending until they have first run. DNS gives
only those with success. `alloc checks` has the output of each check.]],
  flags = { "json", "t", "verbose" },
  run = function(_, args, cli)
    local instances =
      cli:must("Error reading the service", cli.client.ServiceRegistration.Health({ ServiceName = args[1] }))
    if cli:formatted("[]ServiceInstance", instances) then
      return
    elseif not instances[1] then
      cli:fail('No instances of the service "%s" found', args[1])
    end
    cli:say(format.table(instances, {
      { "Job ID", "JobID" },
      {
        "Address",
        function(instance)
          return instance.Port > 0 and net.join(instance.Address, instance.Port) or instance.Address
        end,
      },
      { "Health", "Health" },
      cli:id_column("Node ID", "NodeID"),
      cli:id_column("Alloc ID", "AllocID"),
    }))
  end,
}
