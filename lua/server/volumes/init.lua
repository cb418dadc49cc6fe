--- Volumes at placement. A provider for each type says which nodes can take a request, and keeps the
--- account of who uses what. All of it runs on the writer.
local source_of = require("util.volume_modes").source
local tables = require("util.tables")

local volumes = {}

local PROVIDERS = { host = "server.volumes.host", csi = "server.volumes.csi" }

--- The next copy to be placed. It stands for those that are placed in the same run.
---@class server.VolumeCopy
---@field source string the request's, with the copy's index if it is `per_alloc`
---@field previous table? the brief of the allocation that it replaces
---@field leaving string? the ID of that one, if it is being stopped: on its node, the copy waits for its end
---@field only string? the one node that will be looked at
---@field canary boolean
---@field residents table<string, integer> the group's live allocations by node, without one that is leaving

---@class server.VolumeQuota: core.PlaceQuota
---@field most integer? copies that it is good for, at least 1; it is asked for again after those

--- One request of one group, for the length of one write.
---@class server.VolumeSeeker
---@field quota fun(self: server.VolumeSeeker, copy: server.VolumeCopy): server.VolumeQuota
---@field take fun(self: server.VolumeSeeker, source: string, node: string, alloc: string): string? notes that a new allocation uses it; what it returns is given to `release`

---@class server.VolumeProvider
---@field seek fun(db: server.Db, request: table, owner: server.VolumeOwner): server.VolumeSeeker
---@field release fun(db: server.Db, alloc: table, handle: string) the allocation has ended, or is lost
---@field suited (fun(db: server.Db, request: table, namespace: string): core.PlaceQuota)? the nodes where a system job is to run at all

---@alias server.VolumeOwner { Namespace: string, JobID: string, TaskGroup: string }

---@type server.VolumeProvider
local UNKNOWN = {
  seek = function(_, request)
    local function quota()
      return { reason = ("no support for %s volumes"):format(request.Type) }
    end
    return { quota = quota, take = error }
  end,
  release = error,
}

---@param kind string
---@return server.VolumeProvider
local function provider(kind)
  return PROVIDERS[kind] and require(PROVIDERS[kind]) or UNKNOWN
end

--- All the requests of one group.
---@class server.Volumes
---@field differ boolean one copy may find its volumes although another did not
---@field package requests table[]
---@field package seekers server.VolumeSeeker[]
local Volumes = {}
Volumes.__index = Volumes

---@param db server.Db
---@param plan table
---@param group table a PlanGroup that has volumes
---@return server.Volumes
function volumes.of_group(db, plan, group)
  local owner = { Namespace = plan.Namespace, JobID = plan.JobID, TaskGroup = group.Name }
  local self = { requests = group.Ask.volumes, seekers = {}, differ = false }
  for position, request in ipairs(self.requests) do
    self.seekers[position] = provider(request.Type).seek(db, request, owner)
    self.differ = self.differ or request.PerAlloc or request.Sticky
  end
  return setmetatable(self, Volumes)
end

--- Where the next copies may go.
---@param wanted table the first of them, a PlanPlacement
---@param previous table? the brief of its predecessor
---@param residents table<string, integer>
---@return core.PlaceQuota[] quotas, integer most copies that they are good for
function Volumes:quotas(wanted, previous, residents)
  local quotas, most = {}, math.maxinteger
  for position, request in ipairs(self.requests) do
    quotas[position] = self.seekers[position]:quota({
      source = source_of(request, wanted.Name),
      previous = previous,
      leaving = previous and wanted.Previous.Reason ~= "" and previous.ID or nil,
      only = wanted.Node ~= "" and wanted.Node or nil,
      canary = wanted.Canary,
      residents = residents,
    })
    most = math.min(most, request.PerAlloc and 1 or quotas[position].most or most)
  end
  return quotas, most
end

---@param name string of a new allocation
---@param node string
---@param id string
---@return table[]? uses the VolumeUses to store with it
function Volumes:take(name, node, id)
  local uses
  for position, request in ipairs(self.requests) do
    local handle = self.seekers[position]:take(source_of(request, name), node, id)
    uses = handle and tables.extend(uses or {}, { { Type = request.Type, Handle = handle } }) or uses
  end
  return uses
end

--- What is left of quotas for a further run.
---@param quotas core.PlaceQuota[]
---@param placements core.Placement[]
---@return core.PlaceQuota[]
function volumes.deduct(quotas, placements)
  return tables.map(quotas, function(quota)
    local left = tables.merge(quota.nodes)
    for _, found in ipairs(placements) do
      left[found.node] = left[found.node] and left[found.node] - 1
    end
    return tables.merge(quota, { nodes = left })
  end)
end

---@param db server.Db
---@param alloc table the brief of one that has just ended
function volumes.release(db, alloc)
  for _, use in ipairs(alloc.VolumeUses) do
    provider(use.Type).release(db, alloc, use.Handle)
  end
  require("server.state").evals.unblock(db)
end

--- The nodes that have what a group of a system job asks for, whether or not it is free.
---@param db server.Db
---@param ask table a PlanAsk that has volumes
---@return core.PlaceQuota[]
function volumes.suited(db, ask)
  local quotas = {}
  for _, request in ipairs(ask.volumes) do
    local suited = provider(request.Type).suited
    quotas[#quotas + 1] = suited and suited(db, request, ask.namespace)
  end
  return quotas
end

return volumes
