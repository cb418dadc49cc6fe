local view = require("cmd.lib.views.acl")

---@type cmd.Command
return {
  summary = "Show the token in use",
  flags = { "json", "t" },
  run = function(_, _, cli)
    if not cli.client.token then
      cli:fail("No token present in the environment or set via the CLI flag")
    end
    local token, problem, status = cli.client.ACL.WhoAmI()
    if status == 404 then
      return cli:say(
        "No ACL token found: this is a workload identity. `drover acl policy self` lists its policies."
      )
    end
    view.token(cli, (cli:must("Error fetching self token", token, problem)))
  end,
}
