--- The step that gives a task the payload that its job was dispatched with.

local events = require("client.events")
local paths = require("client.paths")

---@type client.TaskStep
return {
  prepare = function(task)
    local path, payload = task.definition.DispatchPayload.File, task.owner.alloc.Job.Payload or ""
    -- A task that has run may have changed the file, and keeps its changes.
    if path ~= "" and payload ~= "" and task.progress.State.StartedAt == 0 then
      local written, problem = paths.write(task, "local/" .. path, payload, { mode = tonumber("755", 8) })
      return not written and events.setup_failure("cannot write the dispatch payload: " .. problem) or nil
    end
  end,
}
