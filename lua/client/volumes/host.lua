--- Gives an allocation a host volume.
local modes = require("util.volume_modes")
local tables = require("util.tables")

---@class client.HostVolumes: client.VolumeProvider
local host = {}

--- The allocations that have been let in since this agent started.
---@type table<client.AllocRunner, true>
local admitted = setmetatable({}, { __mode = "k" })

--- The allocations that have a volume, and whose tasks have not all ended.
---@param client client.Client
---@param name string
---@return { runner: client.AllocRunner, use: string }[]
function host.users(client, name)
  local users = {}
  for _, runner in pairs(client.allocs) do
    for _, request in pairs((admitted[runner] or runner.state.Prepared) and runner.group.Volumes or {}) do
      if
        request.Type == "host"
        and modes.source(request, runner.alloc.Name) == name
        and not runner:is_over()
      then
        users[#users + 1] = { runner = runner, use = modes.use(request) }
      end
    end
  end
  return users
end

--- The servers keep writers apart, but count an allocation as gone once its node has been silent. When
--- the node is back, that one may still be stopping.
---@param runner client.AllocRunner
---@param request table
---@param name string
local function wait_for_rivals(runner, request, name)
  local rivals = tables.set(modes.RIVALS[modes.use(request)])
  while next(rivals) and not runner.state.Prepared do
    local rival = tables.filter(host.users(runner.client, name), function(user)
      return user.runner ~= runner
        and rivals[user.use]
        and user.runner.alloc.CreateIndex < runner.alloc.CreateIndex
    end)[1]
    if not rival then
      break
    end
    rival.runner:wait_until_dead()
  end
  admitted[runner] = true
end

---@param runner client.AllocRunner
---@param request table
---@param source string
---@return client.Volume?, string?
function host.acquire(runner, request, source)
  local client = runner.client
  if client.dynamic_volumes then
    client.dynamic_volumes:restore(source)
  end
  local volume = (client.node.HostVolumes or {})[source]
  if not volume then
    return nil, ("this node has no host volume %q"):format(source)
  elseif volume.ID then
    wait_for_rivals(runner, request, source)
  end
  local device = volume.ID and request.AttachmentMode == "block-device"
  return { path = volume.Path, read_only = volume.ReadOnly, device = device }
end

return host
