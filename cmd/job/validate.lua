local file = require("cmd.job.file")
local format = require("cmd.lib.format")
local strings = require("util.strings")

return {
  summary = "Check a job file",
  usage = "<path>",
  help = [[
Checks the job in a file, or in standard input if the path is "-", and lists everything that is wrong with
it. The agent does the checking, with its cluster's settings. If none answers, the built-in rules are used.

The exit status is 0 for a valid job, and otherwise 1.]],
  flags = file.flags({}),
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(_, args, cli)
    local spec = file.load(cli, args[1])
    file.aim(cli, spec)
    local verdict, problem, status = cli.client.Job.Validate({ Job = spec })
    if not verdict and not status then
      verdict = require("jobspec.admission").verdict(require("jobspec.canonical")(spec))
      cli:say(
        format.paint("yellow", "No agent answered, so the job was checked with the built-in rules only.\n")
      )
    end
    verdict = cli:must("Error validating job", verdict, problem)
    if verdict.Error ~= "" then
      cli:fail("Job validation errors:\n%s", strings.trim_end(verdict.Error, "\n"))
    end
    require("cmd.lib.views.job").warnings(cli, verdict.Warnings)
    cli:say(format.paint("green", "Job validation successful"))
  end,
}
