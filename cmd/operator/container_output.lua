return {
  summary = "Copy a container's output; a client runs this by itself",
  usage = "<errand>",
  help = [[
Attaches to a container, and copies what it writes until it ends. A client starts one for each task of the
docker and podman drivers, and gives it the engine and the container as JSON.]],
  offline = true,
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(_, args, cli)
    local errand = require("drivers.container.engine").decode(args[1])
    if type(errand.endpoint) ~= "table" or not (errand.endpoint.address and errand.id and errand.ready) then
      return cli:misuse("The argument is not an errand from a client")
    end
    local problem = require("drivers.container.relay").run(errand)
    cli:must("Error attaching to the container", not problem, problem)
  end,
}
