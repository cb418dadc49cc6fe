---@type cmd.Command
return {
  summary = "Delete a claim on a sticky host volume",
  usage = "<claim>",
  help = [[Unties a group from a volume. Its next replacement may be given another volume of the same name,
which does not have the data.]],
  flags = { { "y", "bool", "Do not ask for confirmation." } },
  run = function(options, args, cli)
    local id = require("cmd.lib.resolve").volume_claim(cli, args[1]).ID
    local question = "Its group may then be moved to a volume that does not have its data. Delete the claim?"
    if options.y or require("cmd.lib.input").confirm(cli, question, "Cancelling the deletion") then
      cli:must("Error deleting claim", cli.client.TaskGroupHostVolumeClaim.Delete({ ClaimID = id }))
      cli:say("Task group host volume claim %s successfully deleted", id)
    end
  end,
}
