--- Lays out a file as `nomad fmt` does. Only the spaces between tokens change.
local diagnostic = require("hcl.diagnostic")
local parser = require("hcl.parser")
local scanner = require("hcl.scanner")
local sources = require("hcl.source")
local tables = require("util.tables")

local BRACKETS = {
  ["("] = 1,
  ["["] = 1,
  ["{"] = 1,
  ["${"] = 1,
  ["%{"] = 1,
  [")"] = -1,
  ["]"] = -1,
  ["}"] = -1,
  close_template = -1,
}

local NO_SPACE_AFTER = tables.set({ ".", "text", "open_quote", "open_heredoc", "!" })
local NO_SPACE_BEFORE = tables.set({ ".", ",", "...", "text", "close_quote", "close_heredoc" })
local OPENS_TEMPLATE = tables.set({ "${", "%{" })

--- After these, a minus sign negates.
local BEFORE_OPERAND = {}
for kind in ("( [ { = : , ? + - * / % == != < <= > >= && || !"):gmatch("%S+") do
  BEFORE_OPERAND[kind] = true
end

--- Whether a space goes between tokens of two kinds.
---@param before? string  the kind before them
---@param left string
---@param right string
---@param is_in boolean  `left` is the word "in"
---@return boolean
local function is_spaced(before, left, right, is_in)
  if left == "name" and (right == "(" or right == "::") or left == "::" then
    return false
  elseif left == "," then
    return right ~= "." and right ~= "," and right ~= "..."
  elseif NO_SPACE_AFTER[left] or NO_SPACE_BEFORE[right] then
    return false
  elseif is_in and before == "name" then
    return true
  elseif right == "[" and (left == "name" or left == "number" or BRACKETS[left] == -1) then
    return false
  elseif left == "-" then
    return before ~= nil and not BEFORE_OPERAND[before]
  elseif left == "{" or right == "}" then
    return not (left == "{" and right == "}")
  elseif OPENS_TEMPLATE[left] and right == "{" or left == "}" and right == "close_template" then
    return true
  end
  return BRACKETS[left] ~= 1
    and BRACKETS[right] ~= -1
    and not (left == "close_template" and OPENS_TEMPLATE[right])
end

--- One line's tokens. A heredoc's lines belong to the line that opens it.
---@class hcl.Tokens
---@field kinds string[]
---@field texts string[]

---@param tokens hcl.Tokens
---@param first integer
---@param last integer
---@return string
local function join(tokens, first, last)
  local kinds, texts, parts = tokens.kinds, tokens.texts, {}
  for i = first, last do
    if
      i > first
      and is_spaced(i - 1 > first and kinds[i - 2] or nil, kinds[i - 1], kinds[i], texts[i - 1] == "in")
    then
      parts[#parts + 1] = " "
    end
    parts[#parts + 1] = texts[i]
  end
  return table.concat(parts)
end

--- `value` starts at "=", if what is assigned ends on this line.
---@class hcl.Line
---@field text string
---@field value? string
---@field comment? string
---@field ending string
---@field opened integer  brackets, less those closed

---@param tokens hcl.Tokens
---@param ending string
---@return hcl.Line
local function make_line(tokens, ending)
  local kinds, last = tokens.kinds, #tokens.kinds
  local line = { ending = ending, opened = 0, text = "" }
  if last > 1 and kinds[last] == "comment" and (ending == "" or not tokens.texts[last]:find("^/%*")) then
    line.comment, last = tokens.texts[last], last - 1
  end
  local equals, opened_before
  for i = 1, last do
    if kinds[i] == "=" and i > 1 and not equals then
      equals, opened_before = i, line.opened
    end
    line.opened = line.opened + (BRACKETS[kinds[i]] or 0)
  end
  if equals and opened_before == line.opened then
    line.value, last = join(tokens, equals, last), equals - 1
  end
  line.text = join(tokens, 1, last)
  return line
end

---@param source hcl.Source
---@return hcl.Line[] lines, integer trailing  spaces at the very end
local function read_lines(source)
  local scan, lines, tokens = scanner.new(source, { comments = true }), {}, { kinds = {}, texts = {} }
  local last = 0
  while scan.kind ~= "eof" do
    if scan.kind == "newline" then
      lines[#lines + 1], tokens = make_line(tokens, scan:token()), { kinds = {}, texts = {} }
    else
      table.insert(tokens.kinds, scan.kind)
      table.insert(tokens.texts, scan:token())
    end
    last = scan.to
    scan:advance()
  end
  lines[#lines + 1] = make_line(tokens, "")
  return lines, #source.text - last
end

--- A line that opens brackets indents by one level, however many it opens.
---@param lines hcl.Line[]
local function indent(lines)
  local levels = {}
  for _, line in ipairs(lines) do
    local closed = -line.opened
    while closed > 0 and #levels > 0 do
      local open = table.remove(levels)
      levels[#levels + 1], closed = open > closed and open - closed or nil, closed - open
    end
    line.text = line.text ~= "" and ("  "):rep(#levels) .. line.text or ""
    levels[#levels + 1] = line.opened > 0 and line.opened or nil
  end
end

---@param text string
---@return integer
local function width(text)
  if not text:find("[\r\128-\255]") then
    return #text
  end
  return select(2, require("core.unicode").skip_clusters(text, 1, math.maxinteger))
end

local MOST_PADDING = 4 * require("hcl.limits").file_size

--- Appends a part to each line that has it, in one column for each run of such lines.
---@param source hcl.Source
---@param lines hcl.Line[]
---@param part "value"|"comment"
local function align(source, lines, part)
  local first, padding = 1, 0
  while first <= #lines do
    local after, column = first, 0
    while lines[after] and lines[after][part] do
      after, column = after + 1, math.max(column, width(lines[after].text))
    end
    for i = first, after - 1 do
      local spaces = column - width(lines[i].text) + 1
      padding = padding + spaces
      if padding > MOST_PADDING then
        diagnostic.past_limit(source, nil, "lining it up would add over %d MiB.", MOST_PADDING >> 20)
      end
      lines[i].text = lines[i].text .. (" "):rep(spaces) .. lines[i][part]
    end
    first = after + 1
  end
end

--- Line endings are kept, and a byte order mark is dropped.
---@param text string
---@param filename string  for errors
---@return string? formatted
---@return string? errors  if the syntax is wrong
return function(text, filename)
  return diagnostic.protect(function()
    parser.file(sources.new(text, filename))
    local source = sources.new(text, filename, true)
    local lines, trailing = read_lines(source)
    indent(lines)
    align(source, lines, "value")
    align(source, lines, "comment")
    local parts = {}
    for i, line in ipairs(lines) do
      parts[i] = line.text .. line.ending
    end
    return table.concat(parts) .. (" "):rep(trailing)
  end)
end
