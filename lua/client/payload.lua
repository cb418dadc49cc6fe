--- The step that gives a task the payload that its job was dispatched with.

local events = require("client.events")
local paths = require("client.paths")

---@type client.TaskStep
return {
  prepare = function(task)
    local path, payload = task.definition.DispatchPayload.File, task.owner.alloc.Job.Payload or ""
    -- A task that has run may have changed the file, and keeps its changes. A reboot empties secrets/, though.
    local lost = (paths.resolve(task, "local/" .. path) or {})[2] == "secrets"
      and not paths.reader(task, "local/" .. path)()
    if path ~= "" and payload ~= "" and (task.progress.State.StartedAt == 0 or lost) then
      local written, problem = paths.write(task, "local/" .. path, payload, { mode = tonumber("755", 8) })
      return not written and events.setup_failure("cannot write the dispatch payload: " .. problem) or nil
    end
  end,
}
