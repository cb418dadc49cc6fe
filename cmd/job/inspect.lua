local tables = require("util.tables")
local view = require("cmd.lib.views.job")

---@param cli cmd.Session
---@param id string
---@param version integer?
---@return table
local function fetch(cli, id, version)
  if not version then
    return (cli:must("Error inspecting job", cli.client.Job.GetJob({ JobID = id })))
  end
  local versions = cli:must("Error inspecting job", cli.client.Job.GetJobVersions({ JobID = id })).Versions
  return tables.find(versions, "Version", version)
    or cli:fail('Error inspecting job: job "%s" with version %d couldn\'t be found', id, version) --[[@as table]]
end

---@param cli cmd.Session
---@param job table
local function print_source(cli, job)
  local submission = cli:must(
    "Error getting job's source",
    cli.client.Job.GetJobSubmission({ JobID = job.ID, Version = job.Version })
  )
  cli:write_text(submission.Source .. "\n")
  if not cli.options.with_vars then
    return
  end
  local shell, words = require("cmd.lib.shell"), { "drover job run" }
  for name, value in tables.sorted(submission.VariableFlags) do
    words[#words + 1] = shell.flag("var", name .. "=" .. value)
  end
  if submission.Variables ~= "" then
    words[#words + 1] = "-var-file=job.vars"
    cli:warn("Save these variables as job.vars:\n\n%s", submission.Variables)
  end
  cli:warn(
    "To run this job as it was submitted, pipe its source to:\n\n%s %s -",
    table.concat(words, " "),
    shell.flag("namespace", job.Namespace)
  )
end

return {
  summary = "Print a job as it is stored",
  usage = "[<job>]",
  help = [[
Prints a job as JSON that `job run -json` accepts. With -json or -t the job is not wrapped in an object,
and without a job they print the list of all jobs.]],
  -- stylua: ignore
  flags = {
    "json", "t",
    { "version", "uint", "Print this version, and not the latest.", value = "number" },
    { "hcl", "bool", "Print the source that was submitted." },
    { "with-vars", "bool", "With -hcl, also print the variables that were given, to standard error." },
  },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(options, args, cli)
    local as_data = options.json or options.t
    if options.hcl and as_data then
      cli:misuse("-hcl cannot be used with -json or -t")
    elseif options.with_vars and not options.hcl then
      cli:misuse("-with-vars can only be used with -hcl")
    elseif not args[1] and not as_data then
      cli:misuse("This command takes one argument: <job>")
    elseif not args[1] then
      cli:formatted("[]JobListStub", (cli:must("Error querying jobs", cli.client.Job.List({}))))
      return
    end
    local job = fetch(cli, require("cmd.lib.resolve").job(cli, args[1]).ID, options.version)
    if options.hcl then
      return print_source(cli, job)
    end
    local spec, data = view.as_spec(job), require("cmd.lib.data")
    if not cli:formatted("JobSpec", spec) then
      cli:write(data.json({ Job = data.plain("JobSpec", spec) }) .. "\n")
    end
  end,
}
