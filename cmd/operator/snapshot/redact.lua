---@type cmd.Command
return {
  summary = "Remove the root keys from a saved snapshot",
  usage = "<file>",
  help = [[
Replaces the file with one that has no root keys, so that its variables can never be read, and no identity can
be signed in its cluster's name. It is then no backup. Tokens and the other secrets in it stay.]],
  offline = true,
  run = function(_, args, cli)
    require("cmd.lib.dump").redact(cli, args[1])
    cli:say("Snapshot redacted")
  end,
}
