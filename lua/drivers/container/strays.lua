--- Removes the containers that this node made and no longer has a task for. It sees no others.
local async = require("async")
local duration = require("util.duration")
local json = require("json")
local spec = require("drivers.container.spec")
local sys = require("core.sys")
local logger = require("log").named("client.container")

---@param engine drivers.container.Engine
---@param gc table
---@param host drivers.Host
local function sweep(engine, gc, host)
  local filters = json.encode({ label = { spec.NODE_LABEL .. "=" .. host.node.ID } })
  -- Containers that have ended are kept if the operator wants them.
  local query = { all = gc.container, filters = filters }
  for _, found in ipairs(engine:call("GET", "/containers/json", { query = query }) or {}) do
    local labels = found.Labels or {}
    local age = sys.now() - found.Created * duration.SECOND
    if
      labels[spec.NODE_LABEL] == host.node.ID
      and age >= gc.dangling_containers.creation_grace
      and not host.is_live(labels[spec.ALLOC_LABEL], labels[spec.TASK_LABEL])
    then
      if gc.dangling_containers.dry_run then
        logger:info("found a stray container", "container_id", found.Id)
      else
        local _, problem = engine:remove(found.Id)
        logger:warn("removing a stray container", "container_id", found.Id, "error", problem or "none")
      end
    end
  end
end

---@param driver drivers.Containers
---@param host drivers.Host
return function(driver, host)
  local gc = driver.options.gc
  while gc.dangling_containers.enabled do
    for name in pairs(driver.endpoints) do
      if driver.engines[name] then
        sweep(driver.engines[name], gc, host)
      end
    end
    async.sleep(gc.dangling_containers.period)
  end
end
