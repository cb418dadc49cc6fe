local input = require("cmd.lib.input")

---@type cmd.Command
return {
  summary = "Launch a parameterized job",
  usage = "<job> [<payload>]",
  help = [[
Launches a copy of a parameterized job, prints its ID, and follows its evaluation. The payload is read from
a file, or from standard input if the path is "-".]],
  -- stylua: ignore
  flags = {
    "detach", "verbose", "ui",
    { "meta", "list", "Set a meta key that the job allows. May be repeated.", value = "key=value" },
    { "idempotency-token", "string", "If a job that is still kept was dispatched with this token, print its ID and launch nothing.", value = "text" },
    { "id-prefix-template", "string", "Put this in the new job's ID.", value = "text" },
    { "priority", "int", "Give the new job this priority, and not its parent's.", value = "priority" },
  },
  run = function(options, args, cli)
    local request = {
      Payload = args[2] and input.read(cli, args[2]),
      Meta = input.pairs(cli, options.meta),
      IdempotencyToken = options.idempotency_token,
      IdPrefixTemplate = options.id_prefix_template,
      Priority = options.priority,
    }
    local parent = require("cmd.lib.resolve").job(cli, args[1], "parameterized")
    request.JobID = parent.ID
    local reply = cli:must("Failed to dispatch job", cli.client.Job.Dispatch(request))
    cli:say(require("cmd.lib.format").pairs({
      { "Dispatched Job ID", reply.DispatchedJobID },
      reply.EvalID ~= "" and { "Evaluation ID", cli:id(reply.EvalID) } or nil,
    }))
    if options.ui or not options.detach then
      cli:refer("job", reply.DispatchedJobID, parent.Namespace)
    end
    if reply.EvalID ~= "" and not options.detach then
      cli:say("")
      return require("cmd.lib.monitor").eval(cli, reply.EvalID)
    end
  end,
}
