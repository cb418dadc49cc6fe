--- Asks scripts whether a deployment's canaries may be promoted.
local keys = require("server.state.keys")
local schema = require("schema")
local scripts = require("server.scripts")
local state = require("server.state")

local gates = {}

local HELD = "Promotion is held by "

---@param deployment table?
---@return any
local function awaits_promotion(deployment)
  return deployment
    and state.deployments.is_active(deployment)
    and next(state.deployments.awaiting_promotion(deployment))
end

---@param db server.Db
---@param id string
---@return table[]? scripts, table? deployment, table? job
local function read(db, id)
  local packed = state.deployments.rows:get(db, id)
  local deployment = packed and schema.type("Deployment"):unpack(packed)
  local head = awaits_promotion(deployment) and state.jobs.head(db, deployment.Namespace, deployment.JobID)
  if head then
    return state.scripts.by_hook(db, head.Namespace).gate_promotion, deployment, state.jobs.decode(db, head)
  end
end

--- Why the promotion must wait, if it must.
---@param server server.Access
---@param id string
---@return string?
function gates.objection(server, id)
  local keepers, deployment, job = server:look(read, id)
  local reasons = {}
  for _, script in ipairs(keepers or {}) do
    local errors = scripts.call(server, script, "gate_promotion", deployment, { job = job }).errors
    local text = table.concat(errors, "; ")
    if errors[1] and script.WarnOnly then
      scripts.would(server, script, "gate_promotion", "hold deployment %s: %s", id, text)
    elseif errors[1] then
      reasons[#reasons + 1] = ('script "%s": %s'):format(script.Name, text)
    end
  end
  return reasons[1] and require("scripting.results").line(table.concat(reasons, "; "))
end

--- Promotes a deployment that was waiting for its gates, or shows why it still waits.
---@param db server.Db
---@param id string
---@param objection string empty if there is none
function gates.settle(db, id, objection)
  local deployment = db:get(keys.gated_deployments(id)) and state.deployments.edit(db, id) or nil
  if deployment and awaits_promotion(deployment) then
    if deployment.Status == "running" then
      deployment.StatusDescription = objection ~= "" and HELD .. objection
        or "Deployment is running pending automatic promotion"
    end
    if objection ~= "" then
      return
    end
    state.deployments.promote(db, deployment) -- if a canary has failed meanwhile, its successor asks again
  end
  db:delete(keys.gated_deployments(id))
end

return gates
