--- Runs the hook of a policy in `policies/sinks`.
local hooks = require("hooks")
local json = require("json")
local sys = require("core.sys")
local tables = require("util.tables")

--- Gives a sink some events, and returns nothing once it has them. It may wait.
---@alias sinks.Deliver fun(lines: string[], gap: table?): string?

--- Where a sink's events go.
---@class sinks.Outlet
---@field deliver sinks.Deliver
---@field close fun()?

---@param sink table
---@param members table what its `ctx` has, beside what that of every sink has
---@return sinks.Deliver
return function(sink, members)
  local hook = require("policies.sinks." .. sink.Type).hooks.deliver_events
  return function(lines, gap)
    local ctx =
      hooks.context(tables.merge(members, { sink = sink.Name, now = sys.now(), lines = lines, gap = gap }))
    -- Decoding costs more than all the rest, so an event is decoded only if it is looked at.
    local events = setmetatable({}, {
      __len = function()
        return #lines
      end,
      __index = function(_, position)
        return lines[position] and json.decode(lines[position])
      end,
    })
    hook(events, ctx)
    return ctx.errors[1]
  end
end
