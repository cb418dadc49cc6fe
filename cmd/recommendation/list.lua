---@type cmd.Command
return {
  summary = "List recommendations",
  -- stylua: ignore
  flags = {
    "json", "t",
    { "job", "string", "List only those for the job with exactly this ID.", value = "id" },
    { "group", "string", "With -job, only those for this group.", value = "name" },
    { "task", "string", "With -group, only those for this task.", value = "name" },
  },
  run = function(options, _, cli)
    local request = { JobID = options.job, Group = options.group, Task = options.task }
    local found =
      cli:must("Error listing recommendations", cli.client.Recommendation.ListRecommendations(request))
    if not cli:formatted("[]Recommendation", found) then
      cli:say(
        found[1] and require("cmd.lib.views.scaling").recommendations(cli, found)
          or "No recommendations found"
      )
    end
  end,
}
