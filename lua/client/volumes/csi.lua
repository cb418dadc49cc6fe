--- Gives an allocation a CSI volume: claims it from the servers, and has the node's plugin publish it.
local Registry = require("client.csi.registry")
local async = require("async")
local backoff = require("client.backoff")
local duration = require("util.duration")
local events = require("client.events")
local modes = require("csi.modes")
local mounts = require("client.csi.mounts")
local problems = require("csi.problems")
local release = require("client.csi.release")

--- A successor usually has to wait a moment, which is not worth an event.
local QUIET_FAILURES = 8
local RELEASE_PATIENCE = 10 * duration.SECOND

---@param runner client.AllocRunner
---@param source string
---@return client.CSIClaim
local function claim_of(runner, source)
  return { AllocID = runner.id, Namespace = runner.alloc.Namespace, VolumeID = source }
end

---@param runner client.AllocRunner
---@param request table
---@param source string
---@return string? problem
local function attempt(runner, request, source)
  local client, use = runner.client, modes.of(request)
  local granted, problem, unanswered = client:call("CSIVolume.Claim", {
    Namespace = runner.alloc.Namespace,
    VolumeID = source,
    AllocationID = runner.id,
    NodeID = client.node_id,
    Claim = use.Mode,
    AccessMode = use.AccessMode,
    AttachmentMode = use.AttachmentMode,
  })
  if not granted then
    return unanswered and problems.passing(problem) or problem
  elseif not granted.Volume then
    return "the servers granted the claim without the volume"
  end
  return mounts.publish(client, claim_of(runner, source), request, granted)
end

---@param request table
---@param source string
---@return string? problem
local function check(request, source)
  if not modes.ACCESS[request.AccessMode] or not modes.ATTACHMENT[request.AttachmentMode] then
    return ("unknown modes %q and %q"):format(request.AccessMode, request.AttachmentMode)
  end
  return problems.with_name("volume ID", source)
end

---@type client.VolumeProvider
return {
  acquire = function(runner, request, source)
    local client, claim, failures, shown = runner.client, claim_of(runner, source), 0, nil
    local problem = check(request, source)
    while not problem or problems.is_passing(problem) do
      local path = mounts.path(client, claim, modes.of(request))
      if path then
        return { path = path, device = request.AttachmentMode == "block-device" }
      elseif problem then
        failures = failures + 1
        if failures > QUIET_FAILURES and problem ~= shown then
          shown = problem
          for _, task in ipairs(runner.tasks) do
            task:emit(events.setup(("Waiting for volume %q: %s"):format(source, problem)))
          end
        end
        Registry.of(client).changed:wait(backoff(failures + 2))
      end
      problem = attempt(runner, request, source)
    end
    return nil, problem
  end,

  -- A release that takes longer goes on by itself, and holds up neither collection nor shutdown.
  release = function(runner, request, source)
    local releasing = release.start(runner.client, claim_of(runner, source), modes.of(request).Mode)
    async.timeout(RELEASE_PATIENCE, function()
      releasing:join()
    end)
  end,
}
