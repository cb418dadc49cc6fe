-- A driver whose tasks run elsewhere, behind an HTTP API: POST /runs starts one and gives its id,
-- GET /runs/ID has an exit_code once it has ended, and DELETE /runs/ID stops it.

local function ask(ctx, method, path, body)
  local response, problem = drover.http({ url = ctx.config.url .. path, method = method, body = body })
  if not response or response.status ~= 200 then
    return nil, problem or response and ("%s %s: status %d"):format(method, path, response.status)
  end
  return drover.json.decode(response.body)
end

---@type drover.DriverPlugin
return {
  name = "remote",
  api = 1,
  kind = "driver",
  summary = "Runs tasks on another system.",
  config = { url = { type = "string", required = true, doc = "Of its API." } },
  task_config = { image = { type = "string", required = true } },
  hooks = {
    start = function(task, ctx)
      local run, problem =
        ask(ctx, "POST", "/runs", drover.json.encode({ image = task.config.image, memory = task.memory }))
      if not run then
        return nil, problem, true
      end
      task:notify("Started remotely as " .. run.id)
      return { id = run.id }
    end,
    wait = function(state, ctx)
      while true do
        local run, problem = ask(ctx, "GET", "/runs/" .. state.id)
        if not run or run.exit_code then
          return run and run.exit_code, problem
        end
        drover.sleep("500ms")
      end
    end,
    stop = function(state, _, ctx)
      return ask(ctx, "DELETE", "/runs/" .. state.id)
    end,
  },
}
