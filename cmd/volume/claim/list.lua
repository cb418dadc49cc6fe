---@type cmd.Command
return {
  summary = "List the claims on sticky host volumes",
  usage = "[<claim>]",
  flags = {
    { "job", "string", "Only those of this job." },
    { "group", "string", "Only those of groups with this name." },
    { "volume-name", "string", "Only those on volumes with this name." },
    "verbose",
    "json",
    "t",
  },
  run = function(options, args, cli)
    local request =
      { Prefix = args[1], JobID = options.job, TaskGroup = options.group, VolumeName = options.volume_name }
    local claims = cli:must("Error listing claims", cli.client.TaskGroupHostVolumeClaim.List(request))
    if not cli:formatted("[]TaskGroupHostVolumeClaim", claims) then
      cli:say(
        claims[1] and require("cmd.volume.lib.host").claims(cli, claims)
          or "No task group host volume claims found"
      )
    end
  end,
}
