---@type cmd.Command
return {
  summary = "Show a quota, and what is used of it",
  usage = "<quota>",
  flags = { "json", "t" },
  run = function(_, args, cli)
    local spec = require("cmd.lib.resolve").quota(cli, args[1])
    if cli:formatted("QuotaSpec", spec) then
      return
    end
    cli:say(require("cmd.lib.format").pairs({
      { "Name", spec.Name },
      { "Description", spec.Description },
      { "Limits", tostring(#(spec.Limits or {})) },
    }))
    return require("cmd.lib.views.quota").limits(cli, spec)
  end,
}
