--- Text for people: columns, pairs, times and colours, laid out as Nomad's CLI lays them out.
local strings = require("util.strings")

local format = {}

local SECOND = 1000000000

--- Colours travel as this byte and a letter until they are printed. UTF-8 never holds the byte, so text
--- from a user cannot turn into an escape sequence.
local MARK = "\xff"
local SEQUENCES = { b = "1", r = "31", g = "32", y = "33", u = "34", c = "36", l = "93", ["."] = "0" }
local COLORS =
  { bold = "b", red = "r", green = "g", yellow = "y", blue = "u", cyan = "c", light_yellow = "l" }

---@param color "bold"|"red"|"green"|"yellow"|"blue"|"cyan"|"light_yellow"
---@param text string
---@return string
function format.paint(color, text)
  return MARK .. COLORS[color] .. text .. MARK .. "."
end

---@param text string
---@return string
function format.bold(text)
  return format.paint("bold", text)
end

---@param character string
---@return string
local function escape(character)
  return character == "\n" and "\\n" or ("\\x%02x"):format(character:byte(-1))
end

--- Spells out the control characters, other than line ends and tabs, and applies or drops the colours.
---@param text string
---@param colored boolean?
---@return string
function format.printable(text, colored)
  text = text:gsub("\r\n", "\n"):gsub("[\0-\8\11-\31\127]", escape):gsub("\xc2[\x80-\x9f]", escape)
  return (
    text:gsub(MARK .. "(.?)", function(letter)
      return not SEQUENCES[letter] and "\\xff" .. letter
        or colored and ("\27[%sm"):format(SEQUENCES[letter])
        or ""
    end)
  )
end

---@param value any
---@param empty string
---@return string text on one line
---@return integer width
local function cell(value, empty)
  local text = tostring(value)
  if text:find("[^ -~]") then
    text = strings.trim(text):gsub("%c", escape):gsub("\xc2[\x80-\x9f]", escape)
    local visible = text:gsub(MARK .. ".", "")
    if text ~= "" then
      return text, utf8.len(visible) or #visible
    end
  end
  text = strings.trim(text, " ")
  text = text ~= "" and text or empty
  return text, #text
end

---@param rows any[][]
---@param glue string
---@param empty string
---@return string
local function align(rows, glue, empty)
  local texts, widths, widest = {}, {}, {}
  for line, row in ipairs(rows) do
    texts[line], widths[line] = {}, {}
    for column, value in ipairs(row) do
      texts[line][column], widths[line][column] = cell(value, empty)
      widest[column] = math.max(widest[column] or 0, widths[line][column])
    end
  end
  for line, row in ipairs(texts) do
    for column = 1, #row - 1 do
      row[column] = row[column] .. (" "):rep(widest[column] - widths[line][column])
    end
    texts[line] = table.concat(row, glue)
  end
  return table.concat(texts, "\n")
end

--- A table, whose first row is usually its heading. Cells are strings, numbers or `true`/`false`.
---@param rows any[][]
---@param empty string? stands for an empty cell; "<none>" unless given
---@return string
function format.columns(rows, empty)
  return align(rows, "  ", empty or "<none>")
end

--- A table with a row for each item. A column is `{ heading, field }`, or `{ heading, function(item) }`;
--- one that is `false` is left out.
---@param items table[]
---@param columns ({ [1]: string, [2]: string|fun(item: any): any }|false)[]
---@return string
function format.table(items, columns)
  local rows = {}
  for line = 1, #items + 1 do
    local row, item = {}, items[line - 1]
    for _, column in ipairs(columns) do
      if column and not item then
        row[#row + 1] = column[1]
      elseif column then
        local source = column[2]
        row[#row + 1] =
          tostring(type(source) == "string" and item[source] or type(source) ~= "string" and source(item))
      end
    end
    rows[line] = row
  end
  return format.columns(rows)
end

--- Lines of `key = value`.
---@param rows { [1]: string, [2]: any }[]
---@return string
function format.pairs(rows)
  return align(rows, " = ", "<none>")
end

--- Lines of `key = value`, in the order of the keys.
---@param map table<string, any>
---@return string
function format.map(map)
  local rows = {}
  for key, value in require("util.tables").sorted(map) do
    rows[#rows + 1] = { key, value }
  end
  return format.pairs(rows)
end

---@param text string
---@param prefix string
---@return string
function format.indent(text, prefix)
  return prefix .. text:gsub("\n", "\n" .. prefix)
end

--- A moment in the local zone, as in RFC 3339; empty if it is unset.
---@param moment integer nanoseconds since the epoch
---@return string
function format.time(moment)
  if moment < SECOND then
    return ""
  end
  local text = os.date("%Y-%m-%dT%H:%M:%S%z", moment // SECOND) --[[@as string]]
  return (text:gsub("%+0000$", "Z"):gsub("([+-]%d%d)(%d%d)$", "%1:%2"))
end

local UNITS =
  { { "y", 365 * 86400 }, { "mo", 30 * 86400 }, { "d", 86400 }, { "h", 3600 }, { "m", 60 }, { "s", 1 } }

--- How far a moment is from now, in its two largest units: "3m12s ago", "20s from now".
---@param moment integer
---@param now integer?
---@return string
function format.ago(moment, now)
  if moment < SECOND then
    return ""
  end
  local seconds = ((now or require("core.sys").now()) + SECOND // 2) // SECOND
    - (moment + SECOND // 2) // SECOND
  local left, parts = math.abs(seconds), {}
  for _, unit in ipairs(UNITS) do
    if left >= unit[2] and #parts < 2 then
      parts[#parts + 1] = left // unit[2] .. unit[1]
    end
    left = left % unit[2]
  end
  return (parts[1] and table.concat(parts) or "0s") .. (seconds < 0 and " from now" or " ago")
end

--- A size in binary units: "300 MiB", "1.5 GiB".
---@param bytes integer
---@return string
function format.bytes(bytes)
  local size, unit = bytes + 0.0, 1
  while size >= 1024 do
    size, unit = size / 1024, unit + 1
  end
  size = math.floor(size * 10 + 0.5) / 10
  local name = ({ "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" })[unit]
  return (size < 10 and bytes >= 10 and "%.1f %s" or "%.0f %s"):format(size, name)
end

return format
