--- The step that turns a group's volume requests into paths on this machine before its tasks start,
--- and gives them back when all have ended. There is a provider for each type.
local tables = require("util.tables")

local PROVIDERS = { host = "client.volumes.host", csi = "client.volumes.csi" }

---@class client.Volume
---@field path string on the host
---@field read_only boolean? whatever the job asks for
---@field device boolean? it is a block device

--- `acquire` may wait, and is called again after a restart of the agent. `release` may come more than
--- once, and without an `acquire` that succeeded.
---@class client.VolumeProvider
---@field acquire fun(runner: client.AllocRunner, request: table, source: string): client.Volume?, string?
---@field release (fun(runner: client.AllocRunner, request: table, source: string))?

---@param runner client.AllocRunner
---@param request table a VolumeRequest
---@return client.VolumeProvider? provider, string source
local function resolve(runner, request)
  local source = require("util.volume_modes").source(request, runner.alloc.Name)
  return PROVIDERS[request.Type] and require(PROVIDERS[request.Type]), source
end

---@type client.AllocStep
return {
  prepare = function(runner)
    local volumes = {}
    for name, request in tables.sorted(runner.group.Volumes) do
      local provider, source = resolve(runner, request)
      if not provider then
        return ("volume %q: this client does not support the type %q"):format(name, request.Type)
      end
      local volume, problem = provider.acquire(runner, request, source)
      if not volume then
        return ("volume %q: %s"):format(name, problem)
      end
      volumes[name] = volume
    end
    runner.volumes = volumes
  end,
  clean_up = function(runner)
    for _, request in tables.sorted(runner.group.Volumes) do
      local provider, source = resolve(runner, request)
      if provider and provider.release then
        provider.release(runner, request, source)
      end
    end
  end,
}
