--- Lists that come a page at a time.
local paging = {}

local REPEATED =
  { "address", "region", "namespace", "filter", "job", "status", "plugin", "per-page", "verbose" }

--- A request for the page that `-filter`, `-per-page` and `-page-token` ask for.
---@param cli cmd.Session
---@param request table?
---@return table
function paging.request(cli, request)
  local options = cli.options
  return require("util.tables").merge(
    request,
    { Filter = options.filter, PerPage = options.per_page, NextToken = options.page_token }
  )
end

--- Says how to get the next page, if there is one.
---@param cli cmd.Session
---@param meta table of the reply
---@param argument string? of the command
function paging.hint(cli, meta, argument)
  if meta.NextToken == "" then
    return
  end
  local shell, words = require("cmd.lib.shell"), { "drover " .. cli.name }
  for _, name in ipairs(REPEATED) do
    local value = cli.options[name:gsub("-", "_")]
    words[#words + 1] = value == true and "-" .. name
      or value and ("-%s %s"):format(name, shell.quote(tostring(value)))
      or nil
  end
  words[#words + 1] = "-page-token " .. shell.quote(meta.NextToken)
  words[#words + 1] = argument and shell.quote(argument)
  cli:say("\nResults have been paginated. To get the next page run:\n\n%s", table.concat(words, " "))
end

return paging
