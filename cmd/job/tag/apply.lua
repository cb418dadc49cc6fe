---@type cmd.Command
return {
  summary = "Name a version of a job",
  usage = "<job>",
  help = [[
Gives a version of a job a name, which `job revert` and `job history -diff-tag` take in place of its number.
A tagged version is never collected.]],
  flags = {
    { "name", "string", "The tag. It is required.", value = "name" },
    { "description", "string", "What the version is.", value = "text" },
    { "version", "uint", "The version to tag, if not the latest.", value = "number" },
  },
  run = function(options, args, cli)
    if (options.name or "") == "" then
      cli:misuse("A version tag name is required")
    end
    local id, jobs = require("cmd.lib.resolve").job(cli, args[1]).ID, cli.client.Job
    local version = options.version or cli:must("Error querying job", jobs.GetJob({ JobID = id })).Version
    local request = { JobID = id, Name = options.name, Version = version, Description = options.description }
    cli:must("Error tagging job version", jobs.TagVersion(request))
    cli:say('Job version %d tagged with name "%s"', version, options.name)
  end,
}
