--- How a node gets its allocations, and their identities.
local api = require("api")
local errors = require("api.errors")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.allocation")

--- A node asks for those of one task, or of one allocation's services.
local MOST_IDENTITIES = 1024

schema.record("WorkloadIdentityRequest", {
  { "AllocID", "string" },
  { "WorkloadIdentifier", "string", doc = "The name of the task or the service, as the job has it." },
  { "InterpolatedWorkloadIdentifier", "string", doc = "A service's name, with its variables replaced." },
  { "WorkloadType", "int", doc = "0 for a task, 1 for a service." },
  { "IdentityName", "string" },
})

schema.record("SignedWorkloadIdentity", {
  { embed = "WorkloadIdentityRequest" },
  { "JWT", "string" },
  { "Expiration", "time" },
})

schema.record("WorkloadIdentityRejection", { { embed = "WorkloadIdentityRequest" }, { "Reason", "string" } })

---@param reply table
---@param server server.Server
---@return string? problem
local function sign(reply, server)
  return reply.workloads:sign(server)
end

api.method("Alloc.GetAllocs", {
  doc = "Gives a node the allocations that it is to run, with their tasks' default identities.",
  request = { { "AllocIDs", "[]string" } },
  reply = { { "Allocs", "[]Allocation" } },
  allow = "client",
  read = function(db, request)
    local found, index, workloads = {}, 1, require("server.workloads").new(db)
    for _, id in ipairs(request.AllocIDs or {}) do
      local alloc = state.allocs.get(db, id)
      if alloc and alloc.NodeID ~= request.CallingNode then
        return nil, errors.DENIED
      elseif alloc then
        found[#found + 1] = state.allocs.whole(db, alloc, workloads:defaults(alloc))
        index = math.max(index, alloc.ModifyIndex)
      end
    end
    local complete = #found == #(request.AllocIDs or {})
    return { Allocs = found, Index = complete and index or nil, workloads = workloads }
  end,
  finish = sign,
})

api.method("Alloc.SignIdentities", {
  doc = "Signs the named identities of the tasks and services of a node's allocations.",
  request = { { "Identities", "[]WorkloadIdentityRequest" } },
  reply = {
    { "SignedIdentities", "[]SignedWorkloadIdentity" },
    { "Rejections", "[]WorkloadIdentityRejection" },
  },
  allow = "client",
  read = function(db, request)
    local list = request.Identities or {}
    if not list[1] or #list > MOST_IDENTITIES then
      return nil, ("ask for 1 to %d identities, not %d"):format(MOST_IDENTITIES, #list), 400
    end
    local workloads = require("server.workloads").new(db)
    -- It blocks only for an allocation that this server has not heard of yet.
    local reply = { SignedIdentities = {}, Rejections = {}, Index = request.MinQueryIndex + 1 }
    for _, wanted in ipairs(list) do
      local alloc = state.allocs.get(db, wanted.AllocID)
      local signed, reason
      if not alloc then
        reply.Index, reason = nil, "allocation not found"
      elseif alloc.NodeID ~= request.CallingNode then
        return nil, errors.DENIED
      elseif state.allocs.has_ended(alloc) then
        reason = "allocation has ended"
      else
        signed, reason = workloads:named(alloc, wanted)
      end
      table.insert(
        signed and reply.SignedIdentities or reply.Rejections,
        signed or tables.merge(wanted, { Reason = reason })
      )
    end
    reply.workloads = workloads
    return reply
  end,
  finish = sign,
})
