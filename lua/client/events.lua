--- Task events. Tools match on their types, details and messages, so those are Nomad's.
local duration = require("util.duration")

local events = { TEMPLATE_CHANGED = "Template with change_mode restart re-rendered" }

---@param kind string
---@param display string
---@param fields table?
---@return table event a TaskEvent without its time
local function new(kind, display, fields)
  local event = fields or {}
  event.Type, event.DisplayMessage, event.Details = kind, display, event.Details or {}
  return event
end

---@param kind string
---@param message string
---@return table
local function with_message(kind, message)
  return new(kind, message, { Message = message, Details = { message = message } })
end

---@return table
function events.received()
  return new("Received", "Task received by client")
end

---@param message string
---@return table
function events.setup(message)
  return with_message("Task Setup", message)
end

---@param id string of a CSI plugin
---@param problem string?
---@return table
function events.plugin_health(id, problem)
  return with_message(
    problem and "Plugin became unhealthy" or "Plugin became healthy",
    problem or ("plugin: " .. id)
  )
end

---@return table
function events.cut_off()
  local why = "No server could be reached for longer than stop_on_client_after"
  return new(
    "Killing",
    why,
    { KillReason = why, FailsTask = true, Details = { kill_reason = why, fails_task = "true" } }
  )
end

---@param problem string
---@return table
function events.setup_failure(problem)
  local details = { setup_error = problem, fails_task = "true" }
  return new("Setup Failure", problem, { SetupError = problem, FailsTask = true, Details = details })
end

---@param problem string
---@return table
function events.failed_validation(problem)
  return new(
    "Failed Validation",
    problem,
    { ValidationError = problem, Details = { validation_error = problem } }
  )
end

---@param problem string
---@return table
function events.driver_failure(problem)
  return new("Driver Failure", problem, { DriverError = problem, Details = { driver_error = problem } })
end

---@param message string
---@return table
function events.driver(message)
  return new("Driver", message, { DriverMessage = message, Details = { driver_message = message } })
end

---@return table
function events.downloading_artifacts()
  return new("Downloading Artifacts", "Client is downloading artifacts")
end

---@param problem string
---@return table
function events.failed_artifact(problem)
  return new(
    "Failed Artifact Download",
    problem,
    { DownloadError = problem, Details = { download_error = problem } }
  )
end

---@return table
function events.started()
  return new("Started", "Task started by client")
end

---@param exit drivers.Exit
---@return table
function events.terminated(exit)
  local display = ("Exit Code: %d"):format(exit.code)
    .. (exit.signal ~= 0 and (", Signal: %d"):format(exit.signal) or "")
    .. (exit.message and (', Exit Message: "%s"'):format(exit.message) or "")
  return new("Terminated", display, {
    Time = exit.time,
    ExitCode = exit.code,
    Signal = exit.signal,
    Message = exit.message,
    Details = {
      exit_code = tostring(exit.code),
      signal = tostring(exit.signal),
      oom_killed = tostring(exit.oom_killed or false),
      exit_message = exit.message,
    },
  })
end

---@param reason string
---@param delay integer
---@param say_why boolean?
---@return table
function events.restarting(reason, delay, say_why)
  local display = (say_why and reason .. " - " or "") .. "Task restarting in " .. duration.format(delay)
  local details = { restart_reason = reason, start_delay = tostring(delay) }
  return new("Restarting", display, { RestartReason = reason, StartDelay = delay, Details = details })
end

---@param reason string
---@return table
function events.not_restarting(reason)
  local details = { restart_reason = reason, fails_task = "true" }
  return new("Not Restarting", reason, { RestartReason = reason, FailsTask = true, Details = details })
end

---@param reason string
---@return table
function events.restart_signaled(reason)
  return new("Restart Signaled", reason, { RestartReason = reason, Details = { restart_reason = reason } })
end

---@param name string
---@param why string?
---@return table
function events.signaling(name, why)
  return new("Signaling", why or "Task being sent a signal", { Details = { signal = name } })
end

---@param timeout integer
---@return table
function events.killing(timeout)
  local text = duration.format(timeout)
  local display = ("Sent interrupt. Waiting %s before force killing"):format(text)
  return new("Killing", display, { KillTimeout = timeout, Details = { kill_timeout = text } })
end

---@param delay integer
---@return table
function events.shutdown_delay(delay)
  local display = ("Waiting for shutdown_delay of %s before killing the task."):format(duration.format(delay))
  return new("Waiting for shutdown delay", display)
end

---@return table
function events.killed()
  return new("Killed", "Task successfully killed")
end

---@param name string
---@return table
function events.sibling_failed(name)
  local display = ('Task\'s sibling "%s" failed'):format(name)
  return new("Sibling Task Failed", display, { FailedSibling = name, Details = { failed_sibling = name } })
end

---@return table
function events.leader_dead()
  return new("Leader Task Dead", "Leader Task in Group dead")
end

---@return table
function events.main_dead()
  return new("Main Tasks Dead", "Main tasks in the group died")
end

---@param why string
---@return table
function events.failed_restoring(why)
  return with_message("Failed Restoring Task", why)
end

---@param why string
---@return table
function events.unhealthy(why)
  return with_message("Alloc Unhealthy", why)
end

---@param message string
---@return table
function events.consul(message)
  return with_message("Consul", message)
end

---@param message string
---@return table
function events.template(message)
  return with_message("Template", message)
end

---@param problem string
---@return table
function events.template_failed(problem)
  local reason = "Template failed: " .. problem:sub(1, 4096)
  return new("Killing", reason, { FailsTask = true, KillReason = reason, Details = { fails_task = "true" } })
end

---@param problem string
---@return table
function events.vault(problem)
  return with_message("Vault", problem)
end

---@param reason string
---@return table
function events.vault_failed(reason)
  return new("Killing", reason, { FailsTask = true, KillReason = reason, Details = { fails_task = "true" } })
end

---@param problem string
---@return table
function events.hook_failed(problem)
  return with_message("Task hook failed", problem)
end

---@param command string
---@param failure string?
---@return table
function events.script(command, failure)
  local message = ("Template ran the script %s%s"):format(command, failure and ", but " .. failure or "")
  return with_message(failure and "Task hook failed" or "Task hook message", message)
end

return events
