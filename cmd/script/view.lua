--- What the commands on scripts print.
local duration = require("util.duration")
local format = require("cmd.lib.format")

local view = {}

---@param script table
---@return string
function view.mode(script)
  return script.WarnOnly and "warn-only" or script.FailOpen and "enforced, fails open" or "enforced"
end

---@param script table
---@return string
function view.namespaces(script)
  return table.concat(script.Namespaces or { "*" }, ",")
end

---@param script table
---@return string
function view.hooks(script)
  return table.concat(script.Hooks, ",")
end

---@param script table
---@return table[] rows for `format.pairs`
function view.terms(script)
  local rows = {
    { "Hooks", view.hooks(script) },
    { "Mode", view.mode(script) },
    { "Namespaces", view.namespaces(script) },
  }
  rows[#rows + 1] = script.Grants and { "Grants", table.concat(script.Grants, ",") }
  rows[#rows + 1] = script.Topics and { "Topics", table.concat(script.Topics, ",") }
  rows[#rows + 1] = script.Every > 0 and { "Every", duration.format(script.Every) } or nil
  rows[#rows + 1] = script.TimeLimit > 0 and { "Time Limit", duration.format(script.TimeLimit) } or nil
  rows[#rows + 1] = script.MemoryMB > 0 and { "Memory Limit", script.MemoryMB .. " MiB" } or nil
  return rows
end

--- Tells what `apply` or `rollback` has made live.
---@param cli cmd.Session
---@param reply table
function view.applied(cli, reply)
  local script = reply.Script
  cli:say(
    reply.Changed and 'Script "%s" is live at version %d' or 'Script "%s" is unchanged at version %d',
    script.Name,
    script.Version
  )
  cli:say(format.pairs(view.terms(script)))
end

---@param line table a ScriptLine
---@return string
function view.line(line)
  local failed = line.Failure ~= "" and " failed" or ""
  local text = line.Text:gsub("\n", "\n    ")
  return ("%s v%d %s%s: %s"):format(format.time(line.Time), line.Version, line.Hook, failed, text)
end

return view
