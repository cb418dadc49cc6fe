--- A profile's folded stacks, as tables of where the time went.
local duration = require("util.duration")
local format = require("cmd.lib.format")
local tables = require("util.tables")

local view = { ROWS = 15 }

local PERIOD = require("core.sampler").PERIOD

--- Lua cuts the name of a chunk to this.
local LONGEST_NAME = 59

--- A stack from a script's outermost function on, or nil if the script is not in it.
---@param stack string
---@param script string
---@return string?
local function within(stack, script)
  local at = stack:find((" (%s:"):format(script:sub(1, LONGEST_NAME)), 1, true)
  return at and stack:match("^[^;]*;") .. stack:sub(#stack:sub(1, at):match("^.*;") + 1)
end

--- Adds the whole lines of a text to the counts of their stacks.
---@param counts table<string, integer>
---@param text string lines of "STACK COUNT"
---@param script string? count only the time in this script
---@return string rest a line that has not ended
function view.add(counts, text, script)
  local ended = 1
  for stack, count, after in text:gmatch("([^\n]+) (%d+)\n()") do
    local kept = not script and stack or script and within(stack, script)
    if kept then
      counts[kept] = (counts[kept] or 0) + math.tointeger(count)
    end
    ended = after
  end
  return text:sub(ended)
end

---@class cmd.Tally
---@field name string
---@field own integer
---@field total integer

---@param tallies table<string, cmd.Tally>
---@param name string
---@param own integer
---@param total integer
local function add(tallies, name, own, total)
  local tally = tallies[name] or { name = name, own = 0, total = 0 }
  tallies[name], tally.own, tally.total = tally, tally.own + own, tally.total + total
end

---@param counts table<string, integer>
---@return table<string, cmd.Tally> threads, table<string, cmd.Tally> functions, table<string, cmd.Tally> lines
local function tallies_of(counts)
  local threads, functions, lines = {}, {}, {}
  for stack, count in pairs(counts) do
    local frames, seen = {}, {}
    for frame in stack:gmatch("[^;]+") do
      frames[#frames + 1] = frame
    end
    add(threads, table.remove(frames, 1), count, count)
    if frames[1] and not frames[#frames]:find("%)$") then
      add(lines, table.remove(frames), count, count)
    end
    for depth, frame in ipairs(frames) do
      add(functions, frame, depth == #frames and count or 0, seen[frame] and 0 or count)
      seen[frame] = true
    end
  end
  return threads, functions, lines
end

---@param tallies table<string, cmd.Tally>
---@param by "own"|"total"
---@param most integer
---@return cmd.Tally[]
local function heaviest(tallies, by, most)
  local list = {}
  for _, tally in pairs(tallies) do
    list[#list + 1] = tally[by] > 0 and tally or nil
  end
  table.sort(list, function(a, b)
    return a[by] > b[by] or a[by] == b[by] and a.name < b.name
  end)
  return table.move(list, 1, math.min(most, #list), 1, {})
end

---@param counts table<string, integer>
---@param most integer rows of each table
---@return string
function view.tables(counts, most)
  local all = 0
  for _, count in pairs(counts) do
    all = all + count
  end
  local parts = { ("%d samples, %s of processor time"):format(all, duration.format(all * PERIOD)) }
  local function share(field)
    return function(tally)
      return ("%5.1f%%"):format(100 * tally[field] / all)
    end
  end
  local own, total = { "   Own", share("own") }, { " Total", share("total") }
  local function section(rows, ...)
    parts[#parts + 1] = rows[1] and format.table(rows, { ... }) or nil
  end
  local threads, functions, lines = tallies_of(counts)
  section(heaviest(threads, "own", most), total, { "Thread", "name" })
  section(heaviest(functions, "own", most), own, total, { "Function", "name" })
  section(heaviest(functions, "total", most), own, total, { "Function, with what it calls", "name" })
  section(heaviest(lines, "own", most), own, { "Line", "name" })
  return table.concat(parts, "\n\n")
end

--- The form that flame graph tools read.
---@param counts table<string, integer>
---@return string
function view.folded(counts)
  return table.concat(tables.map(tables.keys(counts), function(stack)
    return ("%s %d\n"):format(stack, counts[stack])
  end))
end

return view
