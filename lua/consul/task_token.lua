--- The step that gives a task its token for Consul. The task waits for it, and says why.
local events = require("client.events")
local tokens = require("consul.tokens")

---@param task client.TaskRunner
---@return table? failure
local function prepare(task)
  local login, problem = tokens.of_task(task)
  local failures, said = 0, nil
  while login do
    local secret, failure = login:token()
    if secret then
      problem = login:write_file()
      break
    elseif failure ~= said then
      task:emit(events.consul("Cannot log in to Consul, and will try again: " .. failure))
    end
    failures, said = failures + 1, failure
    login.cluster:back_off(failures)
  end
  return problem and events.setup_failure("consul: " .. problem) or nil
end

---@type client.TaskStep
return { prepare = prepare }
