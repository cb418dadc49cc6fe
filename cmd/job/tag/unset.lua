---@type cmd.Command
return {
  summary = "Take a tag off a version of a job",
  usage = "<job>",
  help = "Removes a tag. Its version can then be collected like any other.",
  flags = { { "name", "string", "The tag. It is required.", value = "name" } },
  run = function(options, args, cli)
    if (options.name or "") == "" then
      cli:misuse("A version tag name is required")
    end
    local id = require("cmd.lib.resolve").job(cli, args[1]).ID
    cli:must(
      "Error removing the tag",
      cli.client.Job.TagVersion({ JobID = id, Name = options.name, Unset = true })
    )
    cli:say('Tag "%s" removed from job "%s"', options.name, id)
  end,
}
