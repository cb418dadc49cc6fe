local duration = require("util.duration")
local view = require("cmd.lib.views.profile")

---@type cmd.Command
return {
  summary = "Show where an agent's processor time goes",
  help = [[
Samples all the Lua that an agent runs, scripts and plugins included, and prints the threads, functions and
lines that took the most processor time. The agent goes on working. It needs agent:write.]],
  flags = {
    { "duration", "duration", "How long to sample, in whole seconds. The default is 10s." },
    { "script", "string", "Count only the time in this script.", value = "name" },
    { "top", "uint", "How many rows each table has. The default is 15.", value = "count" },
    { "folded", "bool", "Print every stack with its count, as flame graph tools read them." },
    { "node-id", "string", "Sample the client that has this ID, or prefix of one.", value = "id" },
    { "server-id", "string", 'Sample the server that has this name or ID, or "leader".', value = "name" },
  },
  run = function(options, _, cli)
    local length = options.duration
    if length and (length <= 0 or length % duration.SECOND ~= 0) then
      cli:misuse("-duration must be a whole number of seconds, and at least one")
    elseif options.script then
      cli:must("Error reading the script", cli.client.Script.Info({ Name = options.script }))
    end
    local response = cli:must(
      "Error starting the profile",
      cli.client.Agent.Profile({
        Seconds = length and length // duration.SECOND,
        NodeID = options.node_id and require("cmd.lib.resolve").node(cli, options.node_id).ID,
        ServerID = options.server_id,
      })
    )
    local counts, rest = {}, ""
    repeat
      local bytes = cli:must("Error reading the profile", response:read())
      rest = view.add(counts, rest .. (bytes or ""), options.script)
    until not bytes
    if options.folded then
      return cli:write(view.folded(counts))
    end
    cli:say("%s", view.tables(counts, options.top or view.ROWS))
  end,
}
