--- Naming versions of a job.
local api = require("api")
local schema = require("schema")
local state = require("server.state")
require("schema.job")

local ROUTE = "/v1/job/{JobID}/versions/{Name}/tag"
local JOB_ID, NAME, VERSION = { "JobID", "string" }, { "Name", "string" }, { "Version", "uint" }

---@param db server.Db
---@param request table
---@return table? reply, string? problem, integer? status
local function apply(db, request)
  local head = state.jobs.head(db, request.Namespace, request.JobID)
  local version = head
    and require("util.tables").find(state.jobs.history(db, head), "Version", request.Version)
  if not head or not version then
    return nil, ("job %q version %d not found"):format(request.JobID, request.Version), 404
  elseif request.Name == "" then
    return nil, "a tag needs a name", 400
  elseif (state.tags.find(db, head, request.Name) or version.JobModifyIndex) ~= version.JobModifyIndex then
    return nil, ("tag %q already exists on a different version of job %q"):format(request.Name, head.ID), 400
  end
  local tag = { Name = request.Name, Description = request.Tag.Description, TaggedTime = db.now }
  state.tags.set(db, head, version.JobModifyIndex, tag)
  return tag
end

---@param db server.Db
---@param request table
---@return table? reply, string? problem, integer? status
local function unset(db, request)
  local head = state.jobs.head(db, request.Namespace, request.JobID)
  local job_index = head and state.tags.find(db, head, request.Name)
  if not head or not job_index then
    return nil, ("tag %q not found on job %q"):format(request.Name, request.JobID), 404
  end
  state.tags.set(db, head, job_index, nil)
  return {}
end

api.method("Job.TagVersion", {
  doc = "Names a version of a job, which keeps it from collection; DELETE takes the name away.",
  route = { { "PUT " .. ROUTE, set = { Unset = false } }, { "DELETE " .. ROUTE, set = { Unset = true } } },
  request = { JOB_ID, NAME, VERSION, { "Tag", "?JobVersionTag" } },
  body = { VERSION, { "Description", "string" } },
  from_http = function(request)
    request.Tag = not request.Unset and schema.type("JobVersionTag"):copy(request) or nil
    return request
  end,
  reply = { { embed = "JobVersionTag" } },
  allow = { namespace = "submit-job tag-job-version" },
  write = function(db, request)
    return (request.Tag and apply or unset)(db, request)
  end,
})
