--- The step that downloads a task's artifacts. docs/artifacts.md describes it.
local duration = require("util.duration")
local events = require("client.events")
local paths = require("client.paths")
local size = require("util.size")
local source = require("client.artifacts.source")
local staging = require("client.staging")
local tables = require("util.tables")

local artifacts = {}

local TIMEOUTS = { http = "HTTPReadTimeout", git = "GitTimeout", s3 = "S3Timeout", gcs = "GCSTimeout" }

--- The tasks whose artifacts this agent has looked after.
local seen = setmetatable({}, { __mode = "k" })

---@param task client.TaskRunner
---@param artifact table
---@return table order for `client.artifacts.fetch`
local function order_for(task, artifact)
  local settings = task.owner.client.settings.client.Artifact
  local known = tables.merge(task:environment(), task:values())
  local function expand(text)
    return (text:gsub("%${([%w_.-]+)}", known))
  end
  local function expand_all(map)
    local expanded = {}
    for name, value in pairs(map or {}) do
      expanded[name] = expand(value)
    end
    return expanded
  end
  return {
    source = expand(artifact.GetterSource),
    options = expand_all(artifact.GetterOptions),
    headers = expand_all(artifact.GetterHeaders),
    mode = artifact.GetterMode ~= "" and artifact.GetterMode or "any",
    insecure = artifact.GetterInsecure,
    most_bytes = size.parse(settings.HTTPMaxSize),
    limits = {
      most_bytes = size.parse(settings.DecompressionSizeLimit),
      most_files = settings.DecompressionFileCountLimit,
    },
  }
end

---@param name string "user" or "user:group"
---@return integer[]? uid_and_gid
local function owner_named(name)
  local uid, gid = name:match("^(%d+):(%d*)$")
  uid = uid or name:match("^%d+$")
  local user = require("core.exec").user(math.tointeger(tonumber(uid or "")) or name:match("^[^:]*"))
  uid = user and user.uid or tonumber(uid or "")
  return uid and { uid, tonumber(gid or "") or user and user.gid or uid }
end

---@param task client.TaskRunner
---@param artifact table
---@param order table
---@param place string[]
---@return string? problem
local function bring(task, artifact, order, place)
  local settings, user = task.owner.client.settings.client.Artifact, task.definition.User
  local driver = task.owner.client.drivers[task.definition.Driver].driver
  user = user == "" and driver.name ~= "raw_exec" and "nobody" or user
  local owner = artifact.Chown and user ~= "" and owner_named(user)
  local from, problem = source.parse(order.source, order.options)
  if not from or owner == nil then
    return problem or ("cannot give it to the unknown user %q"):format(user)
  end
  local stage, failure = staging.open(task.owner, "of-" .. task.name)
  if not stage then
    return failure
  end
  problem = stage:work("client.artifacts.fetch", order, duration.parse(settings[TIMEOUTS[from.kind]]))
    or stage:work("client.staging.install", {
      moves = { { from = "ready", to = place } },
      owner = owner,
      check_links = not settings.DisableArtifactInspection,
    })
  stage:remove()
  return problem
end

--- Each is fetched once, and not again when the task restarts. A reboot empties secrets/, though.
---@param task client.TaskRunner
---@return table? event, boolean? transient
function artifacts.prepare(task)
  local progress, announced = task.progress, false
  for position, artifact in ipairs(task.definition.Artifacts) do
    local place, problem = paths.resolve(task, paths.expand(task, artifact.RelativeDest))
    if position > progress.Fetched or not seen[task] and place and place[2] == "secrets" then
      if not announced then
        announced = true
        task:emit(events.downloading_artifacts())
      end
      local order = order_for(task, artifact)
      local usable = place ~= nil and place[1] ~= nil
      if usable then
        problem = bring(task, artifact, order, assert(place))
      end
      if problem or not usable then
        local text = ('failed to download artifact "%s": %s'):format(
          source.redact(order.source),
          problem or "its destination is the allocation's directory itself"
        )
        return events.failed_artifact(text), usable
      end
      progress.Fetched = math.max(progress.Fetched, position)
    end
  end
  seen[task] = true
end

return artifacts
