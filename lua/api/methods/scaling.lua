--- Scaling policies. They are written only as parts of jobs.
local api = require("api")
local state = require("server.state")
require("schema.scaling")

api.method("Scaling.ListPolicies", {
  doc = "Lists scaling policies.",
  route = "GET /v1/scaling/policies",
  request = { { "Job", "string" }, { "Type", "string", doc = "Or the start of one, such as `vertical`." } },
  query = { job = "Job", type = "Type" },
  reply = { { "Policies", "[]ScalingPolicyListStub" } },
  result = "Policies",
  allow = { namespace = "list-scaling-policies list-jobs+read-job", lists = "namespace" },
  filters = true,
  read = function(db, request)
    return state.scaling.rows:page(db, request, "Policies", function(policy)
      return (request.Job == "" or policy.Target.Job == request.Job)
        and policy.Type:sub(1, #request.Type) == request.Type
    end)
  end,
})

api.method("Scaling.GetPolicy", {
  doc = "Reads a scaling policy.",
  route = "GET /v1/scaling/policy/{ID}",
  request = { { "ID", "string" } },
  reply = { { "Policy", "?ScalingPolicy" } },
  result = "Policy",
  missing = "policy not found",
  allow = { namespace = "read-scaling-policy list-jobs+read-job", of = "scaling_policy" },
  read = function(db, request)
    local policy = state.scaling.rows:get(db, request.ID)
    return { Policy = policy, Index = policy and policy.ModifyIndex }
  end,
})
