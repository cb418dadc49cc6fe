local file = require("cmd.job.file")

---@param cli cmd.Session
---@param spec table
local function print_request(cli, spec)
  local json = require("schema").type("JobSpec"):to_json(spec, false, true)
  cli:write(require("core.codec").indent(('{"Job":%s}'):format(json), "    ") .. "\n")
end

return {
  summary = "Run a new job, or update one",
  usage = "<path>",
  help = [[
Registers the job in a file, or in standard input if the path is "-", and follows its evaluation and its
deployment to their end. It is safe to stop following with Ctrl-C. A job that has not changed keeps its
version.

The exit status is 0 if all went well, 2 if some allocations could not be placed, and 1 for any other error.]],
  -- stylua: ignore
  flags = file.flags({
    "detach", "verbose", "ui",
    { "output", "bool", "Print the JSON that would be sent, and send nothing." },
    { "check-index", "uint", "Go ahead only if the job's modify index is still this one, as `job plan` printed it. 0 means that the job must be new.", value = "index" },
    { "eval-priority", "int", "Give the evaluation this priority, and not the job's.", value = "priority" },
    { "preserve-counts", "bool", "Keep the counts that the job's groups have now." },
    { "preserve-resources", "bool", "Keep the resources that the job's tasks have now." },
    { "policy-override", "bool", "Ask the servers to override soft-mandatory Sentinel policies, if they have any." },
    { "consul-namespace", "string", "Store this Consul namespace in the job.", value = "name" },
  }),
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  ---@return integer?
  run = function(options, args, cli)
    local spec, submission = file.load(cli, args[1])
    if options.output then
      return print_request(cli, spec)
    end
    file.aim(cli, spec)
    local reply, problem = cli.client.Job.Register({
      Job = spec,
      Submission = submission,
      EnforceIndex = options.check_index ~= nil,
      JobModifyIndex = options.check_index,
      EvalPriority = options.eval_priority,
      PreserveCounts = options.preserve_counts,
      PreserveResources = options.preserve_resources,
      PolicyOverride = options.policy_override,
    })
    local conflict = not reply and problem:match("%((Enforcing job modify index.*)%)$")
    if conflict then
      cli:fail("%s\nJob not updated", conflict)
    end
    reply = cli:must("Error submitting job", reply, problem)
    require("cmd.lib.views.job").warnings(cli, reply.Warnings)
    local launch = spec.Periodic
      and not spec.ParameterizedJob
      and require("cmd.lib.views.job").launch(spec.Periodic)
    local success = "Job registration successful"
      .. (launch and "\nApproximate next launch time: " .. launch or "")
    cli:refer("job", spec.ID, cli.client.namespace or "default")
    return require("cmd.lib.monitor").unless_detached(cli, reply.EvalID, success)
  end,
}
