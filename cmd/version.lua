return {
  summary = "Print drover's version",
  offline = true,
  ---@param cli cmd.Session
  run = function(_, _, cli)
    cli:say("Drover v%s", require("core.sys").version)
  end,
}
