--- Appends each event to a file, as one line of JSON. Only a sink of the type "file" has `ctx:append`.
local json = require("drover.json")

return {
  name = "file-sink",
  api = 1,
  summary = "Appends events to a file.",
  hooks = {
    deliver_events = function(_, ctx)
      local gap = ctx.gap and json.encode({ Gap = ctx.gap }) .. "\n" or ""
      local ok, problem = ctx:append(gap .. table.concat(ctx.lines, "\n") .. (ctx.lines[1] and "\n" or ""))
      if not ok then
        ctx:reject("%s", problem)
      end
    end,
  },
}
