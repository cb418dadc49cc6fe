--- Deployments.
local api = require("api")
local codec = require("core.codec")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
require("schema.allocation")
require("schema.deployment")

local READ = { namespace = "read-job", of = "deployment" }
local CAPABILITIES = {
  Pause = "pause-deployment",
  Fail = "fail-deployment",
  Promote = "promote-deployment",
  SetAllocHealth = "set-alloc-health-deployment",
}
local DEPLOYMENT_ID = { "DeploymentID", "string" }

---@param db server.Db
---@param id string
---@return table?
local function get(db, id)
  local packed = state.deployments.rows:get(db, id)
  return packed and assert(schema.type("Deployment"):unpack(packed))
end

api.method("Deployment.List", {
  doc = "Lists deployments.",
  route = "GET /v1/deployments",
  reply = { { "Deployments", "[]Deployment" } },
  result = "Deployments",
  allow = { namespace = "read-job", lists = "namespace" },
  filters = true,
  read = function(db, request)
    return state.deployments.rows:page(db, request, "Deployments", "Deployment", codec.raw)
  end,
})

api.method("Deployment.GetDeployment", {
  doc = "Reads a deployment.",
  route = "GET /v1/deployment/{DeploymentID}",
  request = { DEPLOYMENT_ID },
  reply = { { "Deployment", "?Deployment" } },
  result = "Deployment",
  missing = "deployment not found",
  allow = READ,
  read = function(db, request)
    local deployment = get(db, request.DeploymentID)
    return { Deployment = deployment, Index = deployment and deployment.ModifyIndex }
  end,
})

api.method("Deployment.Allocations", {
  doc = "Lists a deployment's allocations.",
  route = "GET /v1/deployment/allocations/{DeploymentID}",
  request = { DEPLOYMENT_ID },
  reply = { { "Allocations", "[]AllocListStub" } },
  result = "Allocations",
  allow = READ,
  read = function(db, request)
    local deployment = get(db, request.DeploymentID)
    return { Allocations = deployment and state.allocs.stubs_with(db, deployment, "DeploymentID") }
  end,
})

--- Declares a method that changes an active deployment. `act` returns a problem, or nil and the
--- version that the job was reverted to.
---@param name string
---@param path string
---@param doc string
---@param fields table[]
---@param act fun(db: server.Db, deployment: table, request: table): string?, integer?
---@param vet function?
local function action(name, path, doc, fields, act, vet)
  api.method("Deployment." .. name, {
    doc = doc,
    route = ("PUT /v1/deployment/%s/{DeploymentID}"):format(path),
    request = { DEPLOYMENT_ID, table.unpack(fields) },
    reply = {
      { "EvalID", "string" },
      { "EvalCreateIndex", "uint" },
      { "DeploymentModifyIndex", "uint" },
      { "RevertedJobVersion", "?uint" },
    },
    allow = { namespace = "submit-job " .. CAPABILITIES[name], of = "deployment" },
    vet = vet,
    write = function(db, request)
      local deployment = state.deployments.edit(db, request.DeploymentID)
      if not deployment then
        return nil, "deployment not found", 404
      elseif not state.deployments.is_active(deployment) then
        return nil, ("the deployment is %s, and can no longer be changed"):format(deployment.Status), 400
      end
      local problem, reverted = act(db, deployment, request)
      return not problem and {
        EvalID = deployment.eval_id,
        EvalCreateIndex = deployment.eval_id and db.index,
        DeploymentModifyIndex = db.index,
        RevertedJobVersion = reverted,
      } or nil,
        problem
    end,
  })
end

action(
  "Pause",
  "pause",
  "Pauses or resumes a deployment.",
  { { "Pause", "bool" } },
  function(db, deployment, request)
    local status = request.Pause and "paused" or "running"
    state.deployments.set_status(db, deployment, status, "Deployment is " .. status)
    if not request.Pause then
      for _, group in pairs(deployment.TaskGroups) do
        group.RequireProgressBy = 0 -- its timer may have passed during the pause
        state.deployments.renew(db, deployment, group)
      end
      state.deployments.evaluate(db, deployment)
    end
  end
)

action("Fail", "fail", "Fails a deployment, which may revert its job.", {}, function(db, deployment)
  local groups = {}
  for _, group in pairs(deployment.TaskGroups) do
    groups[#groups + 1] = group
  end
  return nil, state.deployments.fail(db, deployment, "Deployment marked as failed", groups)
end)

local WHICH = { { "All", "bool" }, { "Groups", "[]string" } }

action(
  "Promote",
  "promote",
  "Accepts healthy canaries, so that the update goes on.",
  WHICH,
  function(db, deployment, request)
    return select(
      2,
      state.deployments.promote(db, deployment, not request.All and tables.set(request.Groups) or nil)
    )
  end,
  function(request, server)
    local objection = server:look(state.scripts.all)[1]
      and require("server.scripts.gates").objection(server, request.DeploymentID)
    return objection and "promotion is held by " .. objection, 409
  end
)

local HEALTH = { { "HealthyAllocationIDs", "[]string" }, { "UnhealthyAllocationIDs", "[]string" } }

action(
  "SetAllocHealth",
  "allocation-health",
  "Sets the health of allocations by hand.",
  HEALTH,
  function(db, deployment, request)
    local culprits = {}
    for healthy, ids in pairs({
      [true] = request.HealthyAllocationIDs,
      [false] = request.UnhealthyAllocationIDs,
    }) do
      for _, id in ipairs(ids) do
        local alloc = state.allocs.get(db, id)
        if not alloc or alloc.DeploymentID ~= deployment.ID then
          return ("allocation %q is not part of deployment %q"):format(id, deployment.ID)
        end
        local was = (alloc.DeploymentStatus or {}).Healthy
        local status = { Healthy = healthy, Timestamp = db.now, ModifyIndex = db.index }
        state.allocs.update(db, alloc, { DeploymentStatus = tables.merge(alloc.DeploymentStatus, status) })
        state.deployments.count_health(db, alloc, was)
        culprits[#culprits + 1] = not healthy and deployment.TaskGroups[alloc.TaskGroup] or nil
      end
    end
    if culprits[1] and state.deployments.is_active(deployment) then
      return nil, state.deployments.fail(db, deployment, "Failed due to unhealthy allocations", culprits)
    end
  end
)

api.method("Deployment.Unblock", {
  doc = "Is refused: only a deployment across regions is ever blocked.",
  route = "PUT /v1/deployment/unblock/{DeploymentID}",
  request = { DEPLOYMENT_ID },
  allow = { namespace = "submit-job unblock-deployment", of = "deployment" },
  read = function(db, request)
    local deployment = get(db, request.DeploymentID)
    if not deployment then
      return nil, "deployment not found", 404
    elseif not state.deployments.is_active(deployment) then
      return nil, "can't unblock terminal deployment", 400
    end
    return nil, "only a multiregion deployment can be unblocked, and drover has none", 400
  end,
})
