--- Launching the children of periodic and parameterized jobs.
local api = require("api")
local state = require("server.state")
local sys = require("core.sys")
local tables = require("util.tables")

local JOB_ID = { "JobID", "string" }
local MOST_PAYLOAD = 16 * 1024

api.method("Periodic.Force", {
  doc = "Launches a periodic job now, even if the last launch has not ended.",
  route = "PUT /v1/job/{JobID}/periodic/force",
  request = { JOB_ID },
  reply = { { "EvalID", "string" }, { "EvalCreateIndex", "uint" } },
  allow = { namespace = "submit-job dispatch-job force-periodic-job" },
  write = function(db, request)
    local head = state.jobs.head(db, request.Namespace, request.JobID)
    if not head then
      return nil, "job not found", 404
    elseif not head.Periodic then
      return nil, "can't force launch non-periodic job", 400
    elseif not state.periodic.in_force(db, head) then
      local why = head.Stop and "stopped" or head.ParameterizedJob and "parameterized" or "not enabled"
      return nil, ("can't force run non-tracked job %q: it is %s"):format(head.ID, why), 400
    end
    return { EvalID = state.periodic.launch(db, head, db.now), EvalCreateIndex = db.index }
  end,
})

---@param rules table a ParameterizedJobConfig
---@param request table
---@return string? problem
local function check_inputs(rules, request)
  local size, meta = #(request.Payload or ""), request.Meta or {}
  local known = tables.merge(tables.set(rules.MetaRequired), tables.set(rules.MetaOptional))
  local unknown = tables.filter(tables.keys(meta), function(key)
    return not known[key]
  end)
  local missing = tables.filter(rules.MetaRequired, function(key)
    return not meta[key]
  end)
  if size == 0 and rules.Payload == "required" then
    return "Payload is not provided but required by parameterized job"
  elseif size > 0 and rules.Payload == "forbidden" then
    return "Payload provided but forbidden by parameterized job"
  elseif size > MOST_PAYLOAD then
    return ("Payload exceeds maximum size; %d > %d"):format(size, MOST_PAYLOAD)
  elseif unknown[1] then
    return ("Dispatch request included unpermitted metadata keys: [%s]"):format(table.concat(unknown, " "))
  elseif missing[1] then
    return ("Dispatch did not provide required meta keys: [%s]"):format(table.concat(missing, " "))
  end
end

---@param db server.Db
---@param parent table
---@param request table
---@return string? problem
local function check_dispatch(db, parent, request)
  if not parent.ParameterizedJob then
    return ("Specified job %q is not a parameterized job"):format(parent.ID)
  elseif parent.Stop then
    return ("Specified job %q is stopped"):format(parent.ID)
  elseif request.Priority < 0 or request.Priority > db.settings.max_priority then
    return ("dispatch job priority must be between [1, %d]"):format(db.settings.max_priority)
  elseif request.IdPrefixTemplate:find("[%c ]") then
    return "the ID prefix cannot hold spaces or control characters"
  end
  return check_inputs(state.jobs.field(db, parent, "ParameterizedJob"), request)
end

---@param db server.Db
---@param request table
---@return table? reply, string? problem, integer? status
local function dispatch(db, request)
  local parent = state.jobs.head(db, request.Namespace, request.JobID)
  local accepted, refusal, status = state.scheduling.accepts_jobs(db)
  if not accepted then
    return nil, refusal, status
  elseif not parent then
    return nil, "parameterized job not found", 404
  end
  local problem = check_dispatch(db, parent, request)
  if problem then
    return nil, problem, 400
  end
  local earlier = state.children.with_token(db, parent, request.IdempotencyToken)
  if earlier then
    return { DispatchedJobID = earlier.ID, JobCreateIndex = earlier.CreateIndex }
  end

  local prefix = request.IdPrefixTemplate ~= "" and request.IdPrefixTemplate .. "-" or ""
  local id
  repeat
    local second = db.now // require("util.duration").SECOND
    id = ("%s/dispatch-%s%d-%s"):format(parent.ID, prefix, second, sys.uuid():sub(1, 8))
  until not state.jobs.head(db, parent.Namespace, id)
  local most = parent.Periodic and state.periodic.MOST_ID or state.jobs.MOST_ID
  if #id > most then
    return nil, ("the dispatched job's ID would be longer than %d bytes"):format(most), 400
  end
  local eval = state.children.launch(db, parent, id, {
    Dispatched = true,
    DispatchIdempotencyToken = request.IdempotencyToken,
    Payload = request.Payload,
    Meta = next(request.Meta or {}) and tables.merge(parent.Meta, request.Meta),
    Priority = request.Priority > 0 and request.Priority or nil,
  }, "job-register")
  return {
    DispatchedJobID = id,
    EvalID = eval,
    EvalCreateIndex = eval and db.index,
    JobCreateIndex = db.index,
  }
end

---@param name string
---@param declaration table
local function dispatching(name, declaration)
  api.method(
    name,
    tables.merge(declaration, {
      request = {
        JOB_ID,
        { "Payload", "bytes" },
        { "Meta", "map[string]" },
        { "IdPrefixTemplate", "string", doc = "Goes into the child's ID." },
        { "Priority", "int", doc = "The parent's, if 0." },
      },
      reply = {
        { "DispatchedJobID", "string" },
        { "EvalID", "string" },
        { "EvalCreateIndex", "uint" },
        { "JobCreateIndex", "uint" },
      },
      allow = { namespace = "dispatch-job" },
      write = dispatch,
    })
  )
end

dispatching("Job.Dispatch", {
  doc = "Launches a parameterized job. A repeated idempotency token gives the child that it launched.",
  route = "PUT /v1/job/{JobID}/dispatch",
})

dispatching("Job.DispatchPayload", {
  doc = "Launches a parameterized job, with the HTTP body as its payload.",
  route = "PUT /v1/job/{JobID}/dispatch/payload",
  raw_body = "Payload",
})
