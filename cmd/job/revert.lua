---@param cli cmd.Session
---@param id string
---@param tag string
---@return integer?
local function tagged_version(cli, id, tag)
  local history = cli:must("Error retrieving job versions", cli.client.Job.GetJobVersions({ JobID = id }))
  for _, job in ipairs(history.Versions) do
    if job.VersionTag and job.VersionTag.Name == tag then
      return job.Version
    end
  end
  cli:fail("Error retrieving job versions: version tag %s not found for job %s", tag, id)
end

return {
  summary = "Go back to an earlier version of a job",
  usage = "<job> <version|tag>",
  help = [[
Registers an earlier version of a job again, as a new version, and follows the evaluation and the
deployment. `job history` lists the versions.]],
  flags = { "detach", "verbose" },
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer
  run = function(_, args, cli)
    local id = require("cmd.lib.resolve").job(cli, args[1]).ID
    local version = args[2]:find("^%d") and require("cmd.lib.flags").integer(args[2])
      or tagged_version(cli, id, args[2])
    local reply = cli:must("Error reverting job", cli.client.Job.Revert({ JobID = id, JobVersion = version }))
    return require("cmd.lib.monitor").unless_detached(cli, reply.EvalID)
  end,
}
