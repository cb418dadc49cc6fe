local format = require("cmd.lib.format")
local tables = require("util.tables")
local view = require("cmd.lib.views.job")

---@param job table
---@param diff table?
---@param full boolean?
---@return string
local function describe(job, diff, full)
  local rows =
    { { "Version", job.Version }, { "Stable", job.Stable }, { "Submit Date", format.time(job.SubmitTime) } }
  local tag, body = job.VersionTag, ""
  rows[#rows + 1] = tag and { "Tag Name", tag.Name }
  rows[#rows + 1] = tag and tag.Description ~= "" and { "Tag Description", tag.Description } or nil
  if full then
    local data = require("cmd.lib.data")
    rows[#rows + 1], body =
      { "Full", "JSON Job:" }, "\n" .. data.json(data.plain("JobSpec", view.as_spec(job)))
  elseif diff then
    rows[#rows + 1] = { "Diff", "" }
    return format.pairs(rows):gsub("<none>$", "\n") .. require("cmd.lib.views.diff")(diff)
  end
  return format.pairs(rows) .. body
end

return {
  summary = "List the versions of a job",
  usage = "<job>",
  help = "Lists the versions of a job that the servers keep, the newest first. `job revert` goes back to one.",
  -- stylua: ignore
  flags = {
    "json", "t",
    { "p", "bool", "Show how each version differs from the one before it." },
    { "diff-version", "uint", "With -p, compare each version with this one.", value = "number" },
    { "diff-tag", "string", "With -p, compare each version with the one that has this tag.", value = "name" },
    { "full", "bool", "Print each version whole, as JSON." },
    { "version", "uint", "Show only this version.", value = "number" },
  },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(options, args, cli)
    if (options.json or options.t) and (options.p or options.full) then
      cli:misuse("-json and -t cannot be used with -p or -full")
    elseif (options.diff_version or options.diff_tag) and not options.p then
      cli:misuse("-diff-tag and -diff-version can only be used with -p")
    elseif options.diff_version and options.diff_tag then
      cli:misuse("-diff-tag and -diff-version cannot be used together")
    end
    local id = require("cmd.lib.resolve").job(cli, args[1]).ID
    local request =
      { JobID = id, Diffs = options.p, DiffVersion = options.diff_version, DiffTagName = options.diff_tag }
    local history = cli:must("Error retrieving job versions", cli.client.Job.GetJobVersions(request))
    local chosen = options.version and tables.find(history.Versions, "Version", options.version)
    if options.version and not chosen then
      cli:fail('Job "%s" has no version %d', id, options.version)
    elseif options.json or options.t then
      local specs = tables.map(chosen and { chosen } or history.Versions, view.as_spec)
      cli:formatted(chosen and "JobSpec" or "[]JobSpec", chosen and specs[1] or specs)
      return
    end
    local parts = {}
    for position, job in ipairs(history.Versions) do
      if not chosen or job == chosen then
        parts[#parts + 1] = describe(job, (history.Diffs or {})[position], options.full)
      end
    end
    cli:say(table.concat(parts, "\n\n"))
  end,
}
