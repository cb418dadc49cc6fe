--- One figure of several runs: its median, its spread, and how it stands to its target.
local measure = require("tests.bench.measure")

local figures = {}

figures.HEADINGS = { "Figure", "Unit", "drover", "Nomad", "Better by", "Target", "Verdict" }

--- Three digits that matter, or the whole number.
local function show(value)
  local size = math.abs(value)
  local digits = (size >= 100 or value % 1 == 0 and size ~= 1) and 0
    or size >= 10 and 1
    or size >= 0.1 and 2
    or 3
  return ("%." .. digits .. "f"):format(value)
end

--- Returns the median, and it as text with the least and the most.
local function summary(key, runs)
  local values = {}
  for _, run in ipairs(runs or {}) do
    values[#values + 1] = run[key]
  end
  if not values[1] then
    return nil, "-"
  end
  local median = measure.median(#values, function(number)
    return values[number]
  end)
  local least, most = show(math.min(table.unpack(values))), show(math.max(table.unpack(values)))
  return median, show(median) .. (least ~= most and (" (%s to %s)"):format(least, most) or "")
end

--- The cells under HEADINGS. `results` has a list of runs for each subject. The ratio, of the medians, says how many
--- times better drover is, whether that means more or less.
function figures.row(figure, results)
  local ours, our_text = summary(figure.key, results.drover)
  local theirs, their_text = summary(figure.key, results.nomad)
  local ratio = (ours or 0) > 0 and (theirs or 0) > 0 and (figure.higher and ours / theirs or theirs / ours)
    or nil
  local target, met = "-", nil
  if figure.at_most then
    target, met = "at most " .. show(figure.at_most), ours and ours <= figure.at_most
  elseif figure.at_least then
    target, met = "at least " .. show(figure.at_least), ours and ours >= figure.at_least
  elseif figure.target then
    target, met = ("%gx"):format(figure.target), ratio and ratio >= figure.target
  end
  local verdict = met and "met" or met == false and "missed" or "-"
  return {
    figure.label,
    figure.unit,
    our_text,
    their_text,
    ratio and show(ratio) .. "x" or "-",
    target,
    verdict,
  }
end

return figures
