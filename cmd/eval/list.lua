---@param options table
---@param token string
---@return string
local function next_page(options, token)
  local shell, words = require("cmd.lib.shell"), { "drover eval list" }
  for _, name in ipairs({ "address", "region", "namespace", "filter", "job", "status", "per-page", "verbose" }) do
    local value = options[name:gsub("-", "_")]
    words[#words + 1] = value == true and "-" .. name
      or value and ("-%s %s"):format(name, shell.quote(tostring(value)))
      or nil
  end
  return ("%s -page-token %s"):format(table.concat(words, " "), shell.quote(token))
end

return {
  summary = "List evaluations",
  -- stylua: ignore
  flags = {
    "json", "t", "ui", "verbose", "filter", "per-page", "page-token",
    { "job", "string", "List only those of the job with exactly this ID.", value = "id" },
    { "status", "string", "List only those that are pending, blocked, complete, failed or canceled.", value = "status" },
  },
  ---@param options table
  ---@param cli cmd.Session
  run = function(options, _, cli)
    local evals, meta = cli:must(
      "Error querying evaluations",
      cli.client.Eval.List({
        FilterJobID = options.job,
        FilterEvalStatus = options.status,
        Filter = options.filter,
        PerPage = options.per_page,
        NextToken = options.page_token,
      })
    )
    if cli:formatted("[]Evaluation", require("cmd.lib.views.alloc").newest_first(evals)) then
      return
    end
    cli:say(evals[1] and require("cmd.lib.views.eval").list(cli, evals) or "No evals found")
    if meta.NextToken ~= "" then
      cli:say(
        "\nResults have been paginated. To get the next page run:\n\n%s",
        next_page(options, meta.NextToken)
      )
    end
  end,
}
