local common = require("cmd.var.common")

---@type cmd.Command
return {
  summary = "Read a variable",
  usage = "<path>",
  flags = {
    { "item", "string", "Print this item's value alone, with no line end.", value = "name" },
    { "out", "string", "table on a terminal, and else json.", value = "go-template|hcl|json|none|table" },
    common.TEMPLATE,
    "ui",
  },
  run = function(options, args, cli)
    local out = common.output_format(cli, { "go-template", "hcl", "json", "none", "table" }, "table")
    local variable, problem, status = cli.client.Variables.Read({ Path = common.path(cli, args[1]) })
    if status == 404 then
      cli:fail("Variable not found")
    end
    cli:must("Error retrieving variable", variable, problem)
    if (options.item or "") == "" then
      common.print(cli, out, variable)
      return cli:refer("variable", variable.Path, variable.Namespace)
    end
    local value = (variable.Items or {})[options.item]
    cli:write_text(value or cli:fail('Variable does not contain "%s" item', options.item) or "")
  end,
}
