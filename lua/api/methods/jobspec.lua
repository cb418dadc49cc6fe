--- Reading and checking jobs without storing them.
local api = require("api")
require("schema.job.spec")

api.method("Job.Validate", {
  doc = "Lists everything that is wrong with a job. The status is 200 even if the job is invalid.",
  route = "PUT /v1/validate/job",
  request = { { "Job", "?Job" } },
  body = { { "Job", "?JobSpec" } },
  from_http = function(request, query)
    local spec = request.Job
    if spec and (query.namespace or "") == "" and (spec.Namespace or "") ~= "" then
      request.Namespace = spec.Namespace
    end
    request.Job = spec and require("jobspec.canonical")(spec)
    return request
  end,
  reply = {
    { "DriverConfigValidated", "bool" },
    { "ValidationErrors", "[]string" },
    { "Error", "string", doc = "All the errors as one text." },
    { "Warnings", "string" },
  },
  allow = { namespace = "read-job" },
  heavy = api.LARGE,
  stale = true,
  leader = function(request, ctx)
    local job, server = request.Job, assert(ctx.server)
    if not job then
      return nil, "Job must be specified", 400
    end
    job.Namespace = request.Namespace
    return require("jobspec.admission").verdict(job, server.settings, function(admitted)
      return server:look(require("server.succession").check, nil, job.Namespace, admitted.NodePool, admitted)
    end, server:judges(job.Namespace, "validate"))
  end,
})

api.method("Job.Parse", {
  doc = "Turns a job in HCL into JSON. The job can read no files and no environment.",
  route = "PUT /v1/jobs/parse",
  request = {
    { "JobHCL", "string" },
    { "Variables", "string", doc = "The text of a file of variables." },
    { "Canonicalize", "bool", doc = "Fill in the defaults." },
  },
  reply = "JobSpec",
  allow = { namespace = "parse-job submit-job" },
  heavy = 0, -- a short file can take long too
  agent = function(request)
    if request.JobHCL == "" then
      return nil, "Job spec is empty", 400
    end
    local var_files = request.Variables ~= "" and { { name = "variables.hcl", text = request.Variables } }
      or nil
    local spec, problem = require("jobspec").parse(request.JobHCL, { var_files = var_files })
    if not spec then
      return nil, "Failed to parse job: " .. problem, 400
    end
    return request.Canonicalize and require("jobspec.defaults")(spec) or spec
  end,
})
