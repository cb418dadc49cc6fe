--- Turns a terminal's bytes into keys. A key is the name of an action, or "insert" and some text.
local process = require("process")

local keys = {}

local PASTE_START, PASTE_END = "\27[200~", "\27[201~"

-- stylua: ignore
local ACTIONS = {
  ["\1"] = "home", ["\2"] = "left", ["\3"] = "cancel", ["\4"] = "delete_or_leave", ["\5"] = "finish",
  ["\6"] = "right", ["\8"] = "backspace", ["\t"] = "complete", ["\n"] = "enter", ["\11"] = "cut_to_end",
  ["\12"] = "clear", ["\r"] = "enter", ["\14"] = "down", ["\16"] = "up", ["\18"] = "search",
  ["\21"] = "cut_to_start", ["\23"] = "cut_word", ["\25"] = "yank", ["\127"] = "backspace",
  ["\27[A"] = "up", ["\27[B"] = "down", ["\27[C"] = "right", ["\27[D"] = "left",
  ["\27[H"] = "home", ["\27[F"] = "finish", ["\27[1~"] = "home", ["\27[4~"] = "finish", ["\27[3~"] = "delete",
  ["\27b"] = "word_left", ["\27f"] = "word_right", ["\27[1;5D"] = "word_left", ["\27[1;5C"] = "word_right",
  ["\27\127"] = "cut_word", ["\27\r"] = "new_line",
}

--- The length of the key at the front of some bytes; nothing if more must come.
---@param bytes string
---@return integer?
local function length_of(bytes)
  local first = bytes:byte() or 0
  local _, length
  if bytes:find(PASTE_START, 1, true) == 1 then
    _, length = bytes:find(PASTE_END, 1, true)
  elseif bytes:find("^\27[%[O]") then
    _, length = bytes:find("^..[ -?]*[^ -?]")
  else
    length = (first == 27 or first >> 5 == 6) and 2 or first >> 4 == 14 and 3 or first >> 3 == 30 and 4 or 1
  end
  return length and length <= #bytes and length or nil
end

---@param input core.File
---@return fun(): string?, string?, boolean? next_key nothing at the end; the last says if more is waiting
function keys.reader(input)
  local reader, held = process.reader(input), ""
  return function()
    local length = length_of(held)
    while not length do
      local bytes = reader:read()
      if not bytes then
        return nil
      end
      held = held .. bytes
      length = length_of(held)
    end
    local key = held:sub(1, length):gsub("^\27O", "\27[")
    held = held:sub(length + 1)
    if key:find(PASTE_START, 1, true) == 1 then
      key = key:sub(#PASTE_START + 1, -#PASTE_END - 1):gsub("\r\n?", "\n"):gsub("\t", "  ")
    elseif ACTIONS[key] or key:find("^%c") then
      return ACTIONS[key] or "insert", "", held ~= ""
    end
    local text = key:gsub("[\0-\9\11-\31\127]", ""):gsub("\xc2[\x80-\x9f]", "")
    return "insert", utf8.len(text) and text or "", held ~= ""
  end
end

return keys
