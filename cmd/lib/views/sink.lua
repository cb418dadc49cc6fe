local duration = require("util.duration")

local view = {}

---@param sink table
---@return string
function view.topics(sink)
  return table.concat(sink.Topics and sink.Topics[1] and sink.Topics or { "*" }, ",")
end

---@param sink table
---@return string
function view.lag(sink)
  local events, time = sink.Progress.LagEvents, sink.Progress.LagTime
  if events == 0 then
    return "none"
  end
  return ("%d event%s, %s"):format(
    events,
    events == 1 and "" or "s",
    duration.format(time - time % duration.SECOND)
  )
end

return view
