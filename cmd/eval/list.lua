local paging = require("cmd.lib.paging")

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
    local request = paging.request(cli, { FilterJobID = options.job, FilterEvalStatus = options.status })
    local evals, meta = cli:must("Error querying evaluations", cli.client.Eval.List(request))
    if cli:formatted("[]Evaluation", require("cmd.lib.views.alloc").newest_first(evals)) then
      return
    end
    cli:say(evals[1] and require("cmd.lib.views.eval").list(cli, evals) or "No evals found")
    paging.hint(cli, meta)
    cli:refer("evaluations")
  end,
}
