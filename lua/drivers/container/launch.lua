--- Starts a task's container: checks its settings, gets its image, makes it, attaches and starts it.
local async = require("async")
local handles = require("drivers.container.handle")
local relay = require("drivers.container.relay")
local spec = require("drivers.container.spec")

---@param driver drivers.Containers
---@param run drivers.Run
---@param plan drivers.container.Plan
---@param handle drivers.container.Handle
---@return string? problem
local function bring_up(driver, run, plan, handle)
  local engine = handle.engine
  local id, problem = spec.create(engine, plan.name, plan.body, plan.attempts)
  if not id then
    return "failed to create container: " .. problem
  end
  handle.record.id = id
  problem = handle:save()
  if problem then
    return "cannot record the container: " .. problem
  end
  if run.logs and not driver.options.disable_log_collection then
    problem = relay.start(run, engine.endpoint, id, plan.body.Tty)
  end
  if problem then
    return ("Failed to attach to container %s: %s"):format(id, problem)
  end
  local found
  found, problem = engine:call("POST", "/containers/" .. id .. "/start")
  if found then
    found, problem = engine:inspect(id)
  end
  if not found then
    return ("Failed to start container %s: %s"):format(id, problem)
  end
  handle:learn(found)
end

---@param driver drivers.Containers
---@param run drivers.Run
---@return drivers.Handle?, string?
return function(driver, run)
  local plan, problem = spec.attempt(driver:dialect().plan, driver, run)
  if not plan then
    return nil,
      ("Failed to create container configuration for image %q: %s"):format(run.config.image, problem)
  end
  local engine = driver.engines[plan.socket]
  if not engine then
    return nil, ("the %s socket %q has not answered"):format(driver.name, plan.socket)
  end
  local which, image, failure = async.race(function()
    return plan.fetch(engine)
  end, run.until_stopped)
  if which == 2 or not image then
    return nil, failure
  end

  plan.body.Image = plan.body.Image or image.id
  local handle = handles.new(driver, run.record, {
    socket = plan.socket,
    image = image,
    ports = plan.ports,
    ipv6 = plan.ipv6,
    durable = run.durable,
  })
  failure = bring_up(driver, run, plan, handle)
  if failure then
    handle:clear(false)
    os.remove(run.record)
    return nil, failure
  end
  return handle
end
