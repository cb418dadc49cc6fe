--- The step that gives a task the payload that its job was dispatched with.
local alloc_dir = require("client.alloc_dir")
local events = require("client.events")

---@type client.TaskStep
return {
  prepare = function(task)
    local path, payload = task.definition.DispatchPayload.File, task.owner.alloc.Job.Payload or ""
    -- A task that has run may have changed the file, and keeps its changes.
    if path ~= "" and payload ~= "" and task.progress.State.StartedAt == 0 then
      local written, problem = alloc_dir.write(task.owner.directory, task.name, path, payload)
      return not written and events.setup_failure("cannot write the dispatch payload: " .. problem) or nil
    end
  end,
}
