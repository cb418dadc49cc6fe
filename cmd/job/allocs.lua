local view = require("cmd.lib.views.alloc")

return {
  summary = "List a job's allocations",
  usage = "<job>",
  flags = { "json", "t", "verbose", { "all", "bool", "Also list those of earlier jobs that had this ID." } },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(options, args, cli)
    local request = { JobID = require("cmd.lib.resolve").job(cli, args[1]).ID, All = options.all }
    local allocs = cli:must("Error retrieving allocations", cli.client.Job.Allocations(request))
    if not cli:formatted("[]AllocListStub", view.newest_first(allocs)) then
      cli:say(view.list(cli, allocs))
    end
  end,
}
