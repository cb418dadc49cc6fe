local tables = require("util.tables")

return {
  summary = "Change the count of a job's group",
  usage = "<job> [<group>] <count>",
  help = [[
Sets a group's count, as a new version of the job, and follows the evaluation and the deployment. The group
can be left out if the job has only one.]],
  flags = {
    "detach",
    "verbose",
    {
      "check-index",
      "uint",
      "Go ahead only if the job's modify index is this one. 0 checks nothing.",
      value = "index",
    },
  },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer
  run = function(options, args, cli)
    local count = require("cmd.lib.flags").integer(args[#args])
    if not count then
      cli:misuse('The count must be a whole number, not "%s"', args[#args])
    end
    local id = require("cmd.lib.resolve").job(cli, args[1]).ID
    local groups = cli:must("Error querying job", cli.client.Job.ScaleStatus({ JobID = id })).TaskGroups or {}
    local names = tables.keys(groups)
    local group = args[3] and args[2] or #names == 1 and names[1]
    if not groups[group] then
      local problem = group and ("Group %s not found within job"):format(group) or "Group name required"
      cli:fail("%s\nThe job's groups are: %s", problem, table.concat(names, ", "))
    end
    local reply = cli:must(
      "Error submitting scaling request",
      cli.client.Job.Scale({
        JobID = id,
        Target = { Job = id, Group = group },
        Count = count,
        Message = "submitted using the drover CLI",
        JobModifyIndex = options.check_index,
      })
    )
    require("cmd.lib.views.job").warnings(cli, reply.Warnings)
    return require("cmd.lib.monitor").unless_detached(cli, reply.EvalID, "Job scale successful")
  end,
}
