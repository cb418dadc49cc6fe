--- Runs each workload against each subject, and prints the figures side by side. Start it with
--- tests/bench/run.
---
--- A workload is a file in workloads/ that returns its `figures`, and a `run(subject, scale, seconds)`
--- that returns a value for each. It raises an error if the work was not really done.
local async = require("async")
local format = require("cmd.lib.format")
local fs = require("core.fs")
local subjects = require("tests.bench.subjects")
local tables = require("util.tables")

local function quit(message)
  io.stderr:write(message, "\n")
  os.exit(2)
end

local function read_arguments()
  local known, options = {}, { scale = 1, seconds = 600, workloads = {} }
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
    elseif word == "--scale" or word == "--seconds" then
      options[word:sub(3)] = tonumber(table.remove(words, 1) or "") or quit(word .. " needs a number")
    elseif known[word] then
      table.insert(options.workloads, word)
    else
      quit(("%s is not an option, nor one of: %s"):format(word, table.concat(tables.keys(known), ", ")))
    end
  end
  options.workloads = options.workloads[1] and options.workloads
    or tables.filter(tables.keys(known), function(name)
      return not require("tests.bench.workloads." .. name).on_request
    end)
  return options
end

local function show(value)
  local digits = value and (value >= 100 and 0 or value >= 10 and 1 or value >= 1 and 2 or 3)
  return value and ("%." .. digits .. "f"):format(value) or "-"
end

--- The ratio says how many times better drover is, whether that means more or less.
local function row_of(figure, results)
  local ours, theirs = (results.drover or {})[figure.key], (results.nomad or {})[figure.key]
  local ratio = ours
      and theirs
      and ours > 0
      and theirs > 0
      and (figure.higher and ours / theirs or theirs / ours)
    or nil
  local target = figure.target and ("%gx"):format(figure.target) or "-"
  local verdict = ratio and figure.target and (ratio >= figure.target and "met" or "missed") or "-"
  return {
    figure.label,
    figure.unit,
    show(ours),
    show(theirs),
    ratio and show(ratio) .. "x" or "-",
    target,
    verdict,
  }
end

local options = read_arguments()
local chosen, problem = subjects.find(options.only)
if not chosen then
  quit(problem)
end
chosen[1].stacks = options.profile and chosen[1].name == "drover" and {} or nil
local rows, failed = { { "Figure", "Unit", "drover", "Nomad", "Better by", "Target", "Verdict" } }, false
for _, name in ipairs(options.workloads) do
  local workload, results = require("tests.bench.workloads." .. name), {}
  for _, subject in ipairs(chosen) do
    io.stderr:write(("%s on %s\n"):format(name, subject.name))
    local ok, result = async.try(workload.run, subject, options.scale, options.seconds)
    results[subject.name] = ok and result or nil
    if not ok then
      failed = true
      io.stderr:write(result, "\n", subject:last_words(), "\n")
    end
  end
  for _, figure in ipairs(workload.figures) do
    rows[#rows + 1] = row_of(figure, results)
  end
end
if chosen[1].stacks then
  local view = require("cmd.lib.views.profile")
  assert(fs.write(options.profile, view.folded(chosen[1].stacks)))
  print(view.tables(chosen[1].stacks, 30), "\n")
end
print(format.columns(rows))
return failed and 1 or 0
