--- Makes sure that Docker has an image.
local credentials = require("drivers.container.credentials")
local images = require("drivers.container.images")
local logger = require("log").named("client.container")

---@param driver drivers.Containers
---@param reference drivers.container.Reference
---@param config table a task's, or as much of one as applies
---@param notify fun(message: string)
---@return string? problem
local function pull(driver, reference, config, notify)
  local found, problem = credentials.find(config.auth, driver.options.auth, reference.registry)
  if problem and not config.auth_soft_fail then
    return ("Failed to find docker auth for repo %q: %s"):format(reference.repository, problem)
  elseif problem then
    logger:warn("pulling without credentials", "image", reference.text, "error", problem)
  end
  notify("Downloading image")
  problem = images.of(driver, driver.engines.default):pull({
    path = "/images/create",
    query = { fromImage = reference.repository, tag = reference.version },
    credentials = found,
    timeout = config.image_pull_timeout or driver.options.image_pull_timeout,
    silence = driver.options.pull_activity_timeout,
  })
  return problem and ("Failed to pull `%s`: %s"):format(reference.text, problem)
end

---@param driver drivers.Containers
---@param reference drivers.container.Reference
---@param config table
---@param run { directory: string?, notify: fun(message: string) }
---@return drivers.container.Image?, string?
return function(driver, reference, config, run)
  local engine, path = driver.engines.default, "/images/" .. reference.text .. "/json"
  local before, _, status = engine:call("GET", path)
  if before and not config.force_pull and reference.version ~= "latest" then
    return { id = before.Id }
  end
  local found, problem
  if (config.load or "") ~= "" then
    local root, task = assert(run.directory):match("^(.*)/(.*)$")
    local _, failure = images.of(driver, engine):load("/images/load", root, task .. "/local/" .. config.load)
    problem = failure and ("Failed to load `%s`: %s"):format(config.load, failure)
  else
    problem = pull(driver, reference, config, run.notify)
  end
  if not problem then
    found, problem = engine:call("GET", path)
  end
  if not found then
    return nil, problem
  end
  -- Only a 404 shows that the image was not there, and so is drover's to remove.
  return { id = found.Id, fetched = status == 404 or before ~= nil and found.Id ~= before.Id }
end
