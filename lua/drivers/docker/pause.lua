--- The container that holds a group's network namespace. Docker lets a container join only another's.
local images = require("drivers.container.images")
local pull = require("drivers.docker.pull")
local spec = require("drivers.container.spec")

local pause = {}

---@param alloc table
---@return string
function pause.name(alloc)
  return "nomad_init_" .. alloc.ID
end

--- Returns the namespace that there is already, if its container still runs.
---@param driver drivers.Containers
---@param alloc table
---@param _ table the group
---@param hostname string?
---@return string? path, string? problem
function pause.create(driver, alloc, _, hostname)
  local engine, absence = driver:wait_for_engine()
  if not engine then
    return nil, absence
  end
  local name, options = pause.name(alloc), driver.options
  local found, problem, status = engine:inspect(name)
  if found and found.State.Running then
    return found.NetworkSettings.SandboxKey
  elseif not found and status ~= 404 then
    return nil, problem
  end
  local reference, image, id
  reference, problem = images.parse(options.infra_image)
  if reference then
    local config = { image_pull_timeout = options.infra_image_pull_timeout, auth_soft_fail = true }
    image, problem = pull(driver, reference, config, { notify = function() end })
  end
  if image then
    id, problem = spec.create(engine, name, {
      Image = options.infra_image,
      Hostname = hostname,
      Labels = spec.own_labels(driver.node, alloc),
      HostConfig = { NetworkMode = "none", CapDrop = { "ALL" } },
    })
  end
  found = nil
  if id then
    found, problem = engine:call("POST", "/containers/" .. id .. "/start")
  end
  if found then
    found, problem = engine:inspect(name)
  end
  return found and found.NetworkSettings.SandboxKey, problem and "infra_image: " .. problem
end

--- What cannot be removed now is found later among the strays.
---@param driver drivers.Containers
---@param alloc table
function pause.destroy(driver, alloc)
  if driver.engines.default then
    driver.engines.default:remove(pause.name(alloc))
  end
end

return pause
