---@type cmd.Command
return {
  summary = "Delete evaluations",
  usage = "[<evaluation>]",
  help = [[
Deletes an evaluation, or those that match a filter, to clear a backlog during an outage. Scheduling must be
paused first, and resumed afterwards:

    drover operator scheduler set-config -pause-eval-broker=true]],
  flags = {
    {
      "filter",
      "string",
      "Delete those that match this expression. Try it with `eval list` first.",
      value = "expression",
    },
    { "yes", "bool", "Do not ask before deleting by a filter." },
  },
  run = function(options, args, cli)
    local filter = options.filter ~= "" and options.filter or nil
    if (args[1] == nil) == not filter then
      cli:fail("Error validating command args and flags: evaluation ID or filter flag required, and not both")
    end
    local question = "Are you sure you want to delete every evaluation that matches?"
    if
      filter
      and not options.yes
      and not require("cmd.lib.input").confirm(cli, question, "Cancelling eval deletion")
    then
      return
    end
    local request =
      { EvalIDs = args[1] and { require("cmd.lib.resolve").eval(cli, args[1]).ID }, Expression = filter }
    local count = cli:must("Error deleting evaluations", cli.client.Eval.Delete(request)).Count
    count = args[1] and 1 or count
    cli:say(
      count == 0 and "No evaluations were deleted"
        or ("Successfully deleted %d evaluation%s"):format(count, count > 1 and "s" or "")
    )
  end,
}
