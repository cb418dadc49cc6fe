--- Runs each workload against each subject, and prints the figures side by side. Start it with
--- tests/bench/run.
---
--- A workload is a file in workloads/ that returns its `figures`, and a `run(subject, scale, seconds)`
--- that returns a value for each. It raises an error if the work was not really done.
local async = require("async")
local figures = require("tests.bench.figures")
local format = require("cmd.lib.format")
local fs = require("core.fs")
local subjects = require("tests.bench.subjects")
local tables = require("util.tables")

local function quit(message)
  io.stderr:write(message, "\n")
  os.exit(2)
end

local function read_arguments()
  local known, options = {}, { scale = 1, runs = 1, seconds = 600, workloads = {} }
  for _, name in ipairs(assert(fs.list("tests/bench/workloads"))) do
    known[name:gsub("%.lua$", "")] = true
  end
  local words = tables.extend({}, arg)
  while words[1] do
    local word = table.remove(words, 1)
    if word == "--only" then
      options.only = table.remove(words, 1)
    elseif word == "--profile" then
      options.profile = table.remove(words, 1) or quit("--profile needs a file")
    elseif word == "--publish" then
      options.publish = true
    elseif word == "--scale" or word == "--seconds" or word == "--runs" then
      options[word:sub(3)] = tonumber(table.remove(words, 1) or "") or quit(word .. " needs a number")
    elseif known[word] then
      table.insert(options.workloads, word)
    else
      quit(("%s is not an option, nor one of: %s"):format(word, table.concat(tables.keys(known), ", ")))
    end
  end
  if options.publish and (options.profile or options.only == "nomad") then
    quit("--publish needs figures of drover, taken with no profile")
  end
  options.workloads = options.workloads[1] and options.workloads
    or tables.filter(tables.keys(known), function(name)
      return not require("tests.bench.workloads." .. name).on_request
    end)
  return options
end

--- The subjects take turns, so that a slow spell of the machine falls on both. One that fails has no figures.
local function run_workload(name, chosen, options)
  local workload, results, failed = require("tests.bench.workloads." .. name), {}, {}
  for run = 1, options.runs do
    for _, subject in ipairs(chosen) do
      if not failed[subject] and not (workload.alone and subject.name == "nomad") then
        io.stderr:write(("%s on %s, run %d of %d\n"):format(name, subject.name, run, options.runs))
        local ok, result = async.try(workload.run, subject, options.scale, options.seconds)
        results[subject.name] = ok and tables.extend(results[subject.name] or {}, { result }) or nil
        if not ok then
          failed[subject] = true
          io.stderr:write(result, "\n", subject:last_words(), "\n")
        end
      end
    end
  end
  local rows = tables.map(workload.figures, function(figure)
    return figures.row(figure, results)
  end)
  return next(failed) == nil,
    { name = name, scale = options.scale, runs = options.runs, rows = rows, compared = results.nomad ~= nil }
end

local options = read_arguments()
local chosen, problem = subjects.find(options.only)
if not chosen then
  quit(problem)
end
chosen[1].stacks = options.profile and chosen[1].name == "drover" and {} or nil
local rows, status = { figures.HEADINGS }, 0
for _, name in ipairs(options.workloads) do
  local verified, result = run_workload(name, chosen, options)
  tables.extend(rows, result.rows)
  status = verified and status or 1
  if verified and options.publish then
    require("tests.bench.publish").write({ result })
  end
end
if chosen[1].stacks then
  local view = require("cmd.lib.views.profile")
  assert(fs.write(options.profile, view.folded(chosen[1].stacks)))
  print(view.tables(chosen[1].stacks, 30), "\n")
end
print(format.columns(rows))
return status
