--- Jobs with the state of their allocations, in one reply, for dashboards.
local api = require("api")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")

schema.record("JobStatusesHealth", { { "Canary", "bool" }, { "Healthy", "?bool" } })

schema.record("JobStatusesAlloc", {
  { "ID", "string" },
  { "Group", "string" },
  { "ClientStatus", "string" },
  { "NodeID", "string" },
  { "DeploymentStatus", "JobStatusesHealth" },
  { "JobVersion", "uint" },
  { "FollowupEvalID", "string" },
  { "HasPausedTask", "bool" },
})

schema.record("JobStatusesDeployment", {
  { "ID", "string" },
  { "IsActive", "bool" },
  { "JobVersion", "uint" },
  { "Status", "string" },
  { "StatusDescription", "string" },
  { "AllAutoPromote", "bool" },
  { "RequiresPromotion", "bool" },
})

schema.record("NamespacedID", { { "ID", "string" }, { "Namespace", "string" } })

schema.record("JobStatusesJob", {
  { embed = "NamespacedID" },
  { "Name", "string" },
  { "Type", "string" },
  { "NodePool", "string" },
  { "Datacenters", "[]string" },
  { "Priority", "int" },
  { "Version", "uint" },
  { "SubmitTime", "int" },
  { "ModifyIndex", "uint" },
  { "Allocs", "[]JobStatusesAlloc" },
  { "GroupCountSum", "int" },
  { "ChildStatuses", "[]string", doc = "Null unless it is periodic or parameterized." },
  { "ParentID", "string" },
  { "LatestDeployment", "?JobStatusesDeployment" },
  { "Stop", "bool" },
  { "IsPack", "bool" },
  { "Status", "string" },
})

---@param deployment table
---@return table
local function outline(deployment)
  local automatic, canaries, waiting = true, false, false
  for _, group in pairs(deployment.TaskGroups or {}) do
    if group.DesiredCanaries > 0 then
      canaries, automatic, waiting = true, automatic and group.AutoPromote, waiting or not group.Promoted
    end
  end
  return tables.merge(deployment, {
    IsActive = state.deployments.is_active(deployment),
    AllAutoPromote = canaries and automatic and deployment.Status == "running",
    RequiresPromotion = waiting and deployment.Status == "running",
  })
end

---@param db server.Db
---@param head table
---@return table
local function status_of(db, head)
  local status, deployment = tables.merge(head), state.deployments.latest(db, head.Namespace, head.ID)
  status.LatestDeployment = deployment
      and deployment.JobCreateIndex == head.CreateIndex
      and outline(deployment)
    or nil
  status.IsPack, status.GroupCountSum = (head.Meta or {})["pack.name"] ~= nil, 0
  for _, group in ipairs(state.jobs.field(db, head, "TaskGroups")) do
    status.GroupCountSum = status.GroupCountSum + group.Count
  end
  for _, alloc in ipairs(state.allocs.of_job(db, head.Namespace, head.ID)) do
    alloc.Group = alloc.TaskGroup
    status.Allocs = tables.extend(status.Allocs or {}, { alloc })
  end
  if state.jobs.is_parent(head) then
    status.ChildStatuses = tables.map(state.children.of(db, head), function(child)
      return child.Status
    end)
  end
  return status
end

--- The heads that the request is about, in its order. `place` sorts as the order of their changes.
---@param db server.Db
---@param request table
---@return table[]
local function candidates(db, request)
  local keys, heads = {}, {}
  for _, job in ipairs(request.Jobs or {}) do
    local namespace = (job.Namespace or "") ~= "" and job.Namespace or request.Namespace
    keys[state.keys.jobs(namespace == "*" and "default" or namespace, job.ID or "")] = true
  end
  local everything = state.keys.jobs(request.Namespace ~= "*" and request.Namespace or nil)
  for _, key in ipairs(next(keys) and tables.keys(keys) or db:scan(everything)) do
    local head = db:get_as(key, "JobHead")
    if
      head
      and (not request.visible or request.visible(head.Namespace))
      and (request.IncludeChildren or head.ParentID == "")
    then
      head.place, heads[#heads + 1] =
        state.keys.number(head.ModifyIndex) .. head.Namespace .. "." .. head.ID, head
    end
  end
  table.sort(heads, function(a, b)
    return a ~= b and (a.place > b.place) ~= request.Reverse
  end)
  return heads
end

api.method("Job.Statuses", {
  doc = "Lists jobs with their allocations, children and deployment, the most recently changed first.",
  route = { "POST /v1/jobs/statuses", "GET /v1/jobs/statuses" },
  request = { { "Jobs", "[]NamespacedID", doc = "Only these." }, { "IncludeChildren", "bool" } },
  query = { include_children = "IncludeChildren" },
  reply = { { "Jobs", "[]JobStatusesJob" } },
  result = "Jobs",
  allow = { namespace = "read-job", lists = "namespace" },
  filters = true,
  read = function(db, request)
    local matches, problem = state.listing.filter(request, "Job")
    if problem then
      return nil, problem, 400
    end
    -- One write can change several jobs, so a token names the job as well as the index.
    local index, name = request.NextToken:match("^(%d+)%.?(.*)$")
    index = math.tointeger(tonumber(index or ""))
    local from = index and state.keys.number(index) .. (name == "" and not request.Reverse and "\255" or name)
    local jobs = {}
    for _, head in ipairs(candidates(db, request)) do
      local reached = not from or head.place == from or (head.place < from) ~= request.Reverse
      if reached and (not matches or matches(state.jobs.decode(db, head))) then
        if #jobs == request.PerPage and #jobs > 0 then
          return { Jobs = jobs, NextToken = ("%d.%s.%s"):format(head.ModifyIndex, head.Namespace, head.ID) }
        end
        jobs[#jobs + 1] = status_of(db, head)
      end
    end
    return { Jobs = jobs }
  end,
})
