--- Gives a sink's events to an operator's script, in its sandbox.
local json = require("json")
local state = require("server.state")
local tables = require("util.tables")

local outlet = {}

local HOOK = "deliver_events"

---@param db server.Db
---@param name string
---@return table? script, string? problem
function outlet.find(db, name)
  local script = state.scripts.named(db, name)
  if not script then
    return nil, ("there is no script %q"):format(name)
  elseif not tables.set(script.Hooks)[HOOK] then
    return nil, ("the script %q has no %s hook"):format(name, HOOK)
  end
  return script
end

--- The script is looked up for each batch, so a new version takes over at once.
---@param sink table
---@param host sinks.Host
---@return sinks.Outlet
function outlet.open(sink, host)
  local function deliver(lines, gap)
    local script, problem = host:look(outlet.find, sink.Script)
    if not script then
      return problem
    end
    local events, fields = {}, { sink = sink.Name, lines = {}, gap = gap }
    for _, line in ipairs(lines) do
      local event = assert(json.decode(line))
      if event.Namespace == "" or state.scripts.covers(script, event.Namespace) then
        table.insert(events, require("scripting.results").without_nulls(event))
        table.insert(fields.lines, line)
      end
    end
    if events[1] or gap then
      local result = require("server.scripts").call(host, script, HOOK, events, fields)
      return result.failure or result.errors[1]
    end
  end
  return { deliver = deliver }
end

return outlet
