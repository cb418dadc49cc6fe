return {
  summary = "Have the scheduler look at a job again",
  usage = "<job>",
  flags = {
    "detach",
    "verbose",
    { "force-reschedule", "bool", "Replace failed allocations now, whatever their reschedule block says." },
  },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer?
  run = function(options, args, cli)
    local id = require("cmd.lib.resolve").job(cli, args[1]).ID
    local request = { JobID = id, EvalOptions = { ForceReschedule = options.force_reschedule } }
    local reply = cli:must("Error evaluating job", cli.client.Job.Evaluate(request))
    if options.detach then
      return cli:say('Created eval ID: "%s" ', cli:id(reply.EvalID))
    end
    return require("cmd.lib.monitor").eval(cli, reply.EvalID)
  end,
}
