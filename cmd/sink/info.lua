local format = require("cmd.lib.format")
local tables = require("util.tables")
local view = require("cmd.lib.views.sink")

---@param sink table
---@return table[] rows
local function destination(sink)
  if sink.Type == "webhook" then
    return {
      { "URL", sink.URL },
      { "Headers", table.concat(sink.HeaderNames or {}, ",") },
      { "Timeout", require("util.duration").format(sink.Timeout) },
    }
  elseif sink.Type == "file" then
    return {
      { "File", sink.File },
      { "Max File Size", format.bytes(sink.MaxFileBytes) },
      { "Max Files", sink.MaxFiles },
    }
  end
  return { { "Script", sink.Script } }
end

---@type cmd.Command
return {
  summary = "Show a sink and its progress",
  usage = "<name>",
  flags = { "json", "t", "verbose" },
  run = function(_, args, cli)
    local sink = cli:must("Error querying sink", cli.client.Sink.Get({ Name = args[1] }))
    if cli:formatted("SinkInfo", sink) then
      return
    end
    local rows = {
      { "Name", sink.Name },
      { "Type", sink.Type },
      { "Topics", view.topics(sink) },
      { "Namespace", sink.Namespace },
    }
    cli:say(format.pairs(tables.extend(rows, destination(sink))))
    local progress, gap = sink.Progress, sink.Progress.LastGap
    local failed = progress.LastErrorTime > 0
    cli:section(
      "Progress",
      format.pairs({
        { "Status", progress.Status },
        { "Index", progress.Index },
        { "Lag", view.lag(sink) },
        { "Delivered", progress.Delivered },
        { "Failures in a Row", progress.Failures },
        {
          "Last Error",
          failed and ("%s (%s)"):format(progress.LastError, cli:when(progress.LastErrorTime)) or "",
        },
        { "Gaps", gap and ("%d, the last from index %d to %d"):format(progress.Gaps, gap.From, gap.To) or 0 },
      })
    )
  end,
}
