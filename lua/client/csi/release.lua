--- Gives up the CSI volumes of allocations that are over: unpublishes each, however long that takes, and then
--- tells the servers. Drover's servers ask for it too, but Nomad's wait to be told.
local Registry = require("client.csi.registry")
local async = require("async")
local backoff = require("client.backoff")
local duration = require("util.duration")
local modes = require("csi.modes")
local mounts = require("client.csi.mounts")
local problems = require("csi.problems")
local logger = require("log").named("client.csi")

local release = {}

--- After this many failures, tries are far apart, unless a plugin changes.
local HOPEFUL_FAILURES, LONG_PAUSE = 30, 30 * duration.SECOND

---@param client client.Client
---@param claim client.CSIClaim
---@param mode integer
---@return string? problem
local function attempt(client, claim, mode)
  local problem = mounts.unpublish(client, claim)
  if problem then
    return problem
  end
  local _, failure, unanswered = client:call("CSIVolume.Unpublish", {
    Namespace = claim.Namespace,
    VolumeID = claim.VolumeID,
    Claim = { AllocationID = claim.AllocID, NodeID = client.node_id, Mode = mode, State = modes.UNPUBLISHED },
  })
  -- Any other failure is in the servers' own part, which they repeat.
  return (unanswered or problems.is_passing(failure)) and failure or nil
end

--- Starts a release, unless it is under way.
---@param client client.Client
---@param claim client.CSIClaim
---@param mode integer
---@return async.Task
function release.start(client, claim, mode)
  local registry, name =
    Registry.of(client), table.concat({ claim.AllocID, claim.Namespace, claim.VolumeID }, "/")
  registry.releases[name] = registry.releases[name]
    or async.spawn(function()
      local _ <close> = async.defer(function()
        registry.releases[name] = nil
      end)
      local failures, problem, logged = 0, attempt(client, claim, mode), nil
      while problem do
        if problem ~= logged then
          logger:warn("cannot release a volume yet", "volume_id", claim.VolumeID, "error", problem)
        end
        failures, logged = failures + 1, problem
        registry.changed:wait(failures > HOPEFUL_FAILURES and LONG_PAUSE or backoff(failures + 4))
        problem = attempt(client, claim, mode)
      end
    end)
  return registry.releases[name]
end

--- Releases what an earlier agent left of allocations that this one does not have.
---@param client client.Client
function release.sweep(client)
  for _, record in ipairs(mounts.orphans(client)) do
    release.start(client, record, record.Mode)
  end
end

return release
