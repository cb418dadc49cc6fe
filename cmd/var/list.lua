local common = require("cmd.var.common")
local data = require("cmd.lib.data")
local format = require("cmd.lib.format")
local sys = require("core.sys")

---@param cli cmd.Session
---@param out string
---@param variables table[]
local function print_rows(cli, out, variables)
  local terse, rows = out == "terse", {}
  for position, each in ipairs(variables) do
    rows[position] = not terse and { each.Namespace, each.Path, format.time(each.ModifyTime) }
      or cli.client.namespace == "*" and { each.Namespace, each.Path }
      or { each.Path }
  end
  if not terse then
    table.insert(rows, 1, { "Namespace", "Path", "Last Updated" })
  end
  cli:say((terse or variables[1]) and format.columns(rows) or "No matching variables found")
end

---@type cmd.Command
return {
  summary = "List variables",
  usage = "[<prefix>]",
  help = "Lists the paths that the token may list, without their items.",
  flags = {
    "filter",
    "per-page",
    "page-token",
    { "out", "string", "table on a terminal, and else json.", value = "go-template|json|table|terse" },
    common.TEMPLATE,
    "ui",
  },
  run = function(options, args, cli)
    local out, began =
      common.output_format(cli, { "go-template", "json", "table", "terse" }, "table"), sys.steady()
    local request = require("cmd.lib.paging").request(cli, { Prefix = args[1] })
    local variables, meta = cli:must("Error retrieving vars", cli.client.Variables.List(request))
    if out == "json" then
      local plain = data.plain("[]Variable", variables)
      if (options.per_page or 0) > 0 then
        local about = { KnownLeader = meta.KnownLeader, LastIndex = meta.Index, NextToken = meta.NextToken }
        about.LastContact, about.RequestTime = 0, sys.steady() - began
        plain = { Data = plain, QueryMeta = about }
      end
      return cli:write(data.json(plain) .. "\n")
    elseif out == "go-template" then
      data.print(cli, "[]Variable", variables, options.template)
    else
      print_rows(cli, out, variables)
    end
    if meta.NextToken ~= "" then
      cli:warn("Next page token: %s", meta.NextToken)
    end
    cli:refer(args[1] and "variable_path" or "variables", args[1])
  end,
}
