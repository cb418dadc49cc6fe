--- Runs garbage collection on the leader, in slices between other writes.
local async = require("async")
local logger = require("log").named("server.gc")

local collector = {}

---@param server server.Server
---@param force boolean
---@return table? reply, string? problem
function collector.collect(server, force)
  for _, phase in ipairs({ "jobs", "nodes", "csi_plugins", "tokens", "one_time_tokens" }) do
    local from = ""
    repeat
      local reply, problem =
        server:write_and_read("Leader.Collect", { Phase = phase, From = from, Force = force })
      if not reply then
        return nil, problem
      end
      from = reply.Next
    until from == ""
  end
  return {}
end

---@param server server.Server
function collector.run(server)
  while true do
    async.sleep(server.settings.gc_interval)
    local ok, problem = collector.collect(server, false)
    if not ok then
      logger:warn("collection failed", "error", problem)
    end
  end
end

return collector
