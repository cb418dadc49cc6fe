--- Fetches the end of a failed task's log from its node, with the caller's own token.
local api = require("api")
local async = require("async")
local dispatch = require("api.dispatch")
local line = require("scripting.results").line
local schema = require("schema")

local MOST_BYTES, MOST_LINES = 4096, 10
local PATIENCE = 2 * require("util.duration").SECOND

---@param ctx api.Context
---@param fields table
---@return string? text, string? problem
local function tail(ctx, fields)
  local method, pieces = assert(api.find("FileSystem.Logs")), {}
  local inner = dispatch.context(ctx.agent, 0)
  inner.send = function(bytes)
    pieces[#pieces + 1] = bytes
    return true
  end
  local _, problem = dispatch.call(method, schema.type(method.request_record):copy(fields), inner)
  return not problem and table.concat(pieces) or nil, problem
end

---@param text string
---@return string[]
local function last_lines(text)
  local lines = {}
  for each in text:gmatch("[^\r\n]+") do
    lines[#lines + 1] = each
  end
  local first = math.max(#lines - MOST_LINES + 1, #text >= MOST_BYTES and #lines > 1 and 2 or 1)
  return require("util.tables").map(table.move(lines, first, #lines, 1, {}), line)
end

---@param ctx api.Context
---@param request table of Job.Why
---@param failure table a WhyFailure, which is given the lines
return function(ctx, request, failure)
  local in_time, problem = async.timeout(PATIENCE, function()
    for _, kind in ipairs({ "stderr", "stdout" }) do
      local text, refusal = tail(ctx, {
        Region = request.Region,
        Namespace = request.Namespace,
        AuthToken = request.AuthToken,
        AllocID = failure.AllocID,
        Task = failure.Task,
        LogType = kind,
        Origin = "end",
        Offset = MOST_BYTES,
        PlainText = true,
      })
      if not text then
        return refusal
      elseif text:find("%S") then
        failure.LogType, failure.Log = kind, last_lines(text)
        return nil
      end
    end
  end)
  failure.LogProblem = not in_time and "its node did not answer in time" or problem
end
