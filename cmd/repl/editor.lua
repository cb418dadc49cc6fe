--- A line editor on the event loop, so that completion can ask the agent. Its text may have several lines.
local async = require("async")
local keys = require("cmd.repl.keys")
local unicode = require("core.unicode")

local editor = {}

local PROMPT, MORE = "drover> ", "   ...> "
local MOST_LISTED = 100
local LAST_CHARACTER, FIRST_CHARACTER = "[^\128-\191][\128-\191]*$", "^[^\128-\191][\128-\191]*"

---@class repl.Hooks
---@field write fun(bytes: string)
---@field is_complete fun(text: string): boolean
---@field complete fun(text: string): string[], string

---@class repl.Editor
---@field package input core.File
---@field package next_key fun(): string?, string?, boolean?
---@field package history repl.History
---@field package hooks repl.Hooks
---@field package before string the text up to the cursor
---@field package after string
---@field package row integer of the cursor, below the first of the text
---@field package recalled integer the entry of the history that is shown
---@field package draft string what was typed before one was
---@field package cut string
local Editor = {}
Editor.__index = Editor

---@param input core.File a terminal
---@param history repl.History
---@param hooks repl.Hooks
---@return repl.Editor
function editor.new(input, history, hooks)
  return setmetatable(
    { input = input, next_key = keys.reader(input), history = history, hooks = hooks, cut = "" },
    Editor
  )
end

---@return integer
function Editor:columns()
  local _, columns = self.input:window()
  return type(columns) == "number" and columns > #PROMPT + 1 and math.tointeger(columns) or 80
end

--- Breaks long lines itself, short of the last column, so that it always knows where the cursor is.
---@param ending string? written after the text, which is then left behind
function Editor:draw(ending)
  local parts, row, column =
    { self.row > 0 and ("\27[%dA"):format(self.row) or "", "\r\27[J", PROMPT }, 0, #PROMPT
  local columns = self:columns()
  local function put(text)
    for character in text:gmatch(utf8.charpattern) do
      local width = unicode.width(character)
      if character == "\n" then
        parts[#parts + 1], row, column = "\r\n" .. MORE, row + 1, #MORE
      elseif column + width >= columns then
        parts[#parts + 1], row, column = "\r\n" .. character, row + 1, width
      else
        parts[#parts + 1], column = character, column + width
      end
    end
  end
  put(self.before)
  local cursor_row, cursor_column = row, column
  put(self.after)
  parts[#parts + 1] = ending
    or self.after == "" and ""
    or (row > cursor_row and ("\27[%dA"):format(row - cursor_row) or "")
      .. ("\27[%dG"):format(cursor_column + 1)
  self.row = ending and 0 or cursor_row
  self.hooks.write(table.concat(parts))
end

---@param moved string? the end of what is before the cursor
---@return string moved
function Editor:take_before(moved)
  self.before = self.before:sub(1, #self.before - #(moved or ""))
  return moved or ""
end

---@param moved string? the start of what is after the cursor
---@return string moved
function Editor:take_after(moved)
  self.after = self.after:sub(#(moved or "") + 1)
  return moved or ""
end

---@param position integer in the history; one past its end is the draft
function Editor:recall(position)
  if position >= 1 and position <= #self.history + 1 then
    self.draft = self.recalled > #self.history and self.before .. self.after or self.draft
    self.recalled, self.before, self.after = position, self.history[position] or self.draft, ""
  end
end

---@param words string[]
function Editor:list(words)
  local widest, parts = 0, { "\r\n" }
  for _, word in ipairs(words) do
    widest = math.max(widest, unicode.width(word) + 2)
  end
  local across = math.max((self:columns() - 1) // widest, 1)
  for position = 1, math.min(#words, MOST_LISTED) do
    local word, is_last = words[position]:gsub(" = $", ""), position % across == 0 or position == #words
    parts[#parts + 1] = word .. (is_last and "\r\n" or (" "):rep(widest - unicode.width(word)))
  end
  parts[#parts + 1] = #words > MOST_LISTED and ("\r\nand %d more\r\n"):format(#words - MOST_LISTED) or nil
  self:draw(table.concat(parts))
end

--- By key. One that returns true ends the entry.
---@class repl.Actions: repl.Editor
local actions = {}

for name, pattern in pairs({ left = LAST_CHARACTER, word_left = "[%w_]*[^%w_]*$", home = "[^\n]*$" }) do
  actions[name] = function(self)
    self.after = self:take_before(self.before:match(pattern)) .. self.after
  end
end
for name, pattern in pairs({ right = FIRST_CHARACTER, word_right = "^[^%w_]*[%w_]*", finish = "^[^\n]*" }) do
  actions[name] = function(self)
    self.before = self.before .. self:take_after(self.after:match(pattern))
  end
end
for name, pattern in pairs({ cut_word = "[%w_]*[^%w_]*$", cut_to_start = "[^\n]*$" }) do
  actions[name] = function(self)
    self.cut = self:take_before(self.before:match(pattern))
  end
end

function actions:cut_to_end()
  self.cut = self:take_after(self.after:match("^[^\n]*"))
end

function actions:yank()
  self.before = self.before .. self.cut
end

function actions:insert(text)
  self.before = self.before .. text
end

function actions:backspace()
  self:take_before(self.before:match(LAST_CHARACTER))
end

function actions:delete()
  self:take_after(self.after:match(FIRST_CHARACTER))
end
actions.delete_or_leave = actions.delete

function actions:up()
  if not self.before:find("\n") or self.before == self.history[self.recalled] then
    return self:recall(self.recalled - 1)
  end
  self.after = self:take_before(self.before:match("\n[^\n]*$")) .. self.after
end

function actions:down()
  if not self.after:find("\n") then
    return self:recall(self.recalled + 1)
  end
  self.before = self.before .. self:take_after(self.after:match("^[^\n]*\n[^\n]*"))
end

--- Recalls the next older entry that holds what was typed.
function actions:search()
  local wanted = self.recalled > #self.history and self.before .. self.after or self.draft
  for position = self.recalled - 1, 1, -1 do
    if self.history[position]:find(wanted, 1, true) then
      return self:recall(position)
    end
  end
end

function actions:clear()
  self.row = 0
  self.hooks.write("\27[H\27[2J")
end

function actions:cancel()
  self:draw("^C\r\n")
  self.before, self.after, self.recalled = "", "", #self.history + 1
end

function actions:new_line()
  self.before = self.before .. "\n"
end

function actions:enter()
  return self.hooks.is_complete(self.before .. self.after) or actions.new_line(self)
end

function actions:complete()
  if self.before:find("\n *$") then
    return actions.insert(self, "  ")
  end
  local words, typed = self.hooks.complete(self.before)
  local common = words[1] or typed
  while words[1] and (words[#words]:sub(1, #common) ~= common or not utf8.len(common)) do
    common = common:sub(1, -2)
  end
  self.before = self.before .. common:sub(#typed + 1)
  if words[2] and common == typed then
    self:list(words)
  end
end

--- Reads one entry. The terminal is in raw mode only meanwhile.
---@return string? nil when the user leaves
function Editor:read()
  local mode = self.input:set_mode()
  self.hooks.write("\27[?2004h")
  local _ <close> = async.defer(function()
    self.hooks.write("\27[?2004l")
    self.input:set_mode(mode)
  end)
  self.before, self.after, self.row, self.recalled = "", "", 0, #self.history + 1
  self:draw()
  while true do
    local action, text, more = self.next_key()
    if not action or action == "delete_or_leave" and self.before .. self.after == "" then
      self:draw("\r\n")
      return nil
    elseif actions[action](self, text or "") then
      self:draw("\r\n")
      self.history:add(self.before .. self.after)
      return self.before .. self.after
    elseif not more then
      self:draw()
    end
  end
end

return editor
