--- Text that is drawn over its last version, on a terminal.
local format = require("cmd.lib.format")
local sys = require("core.sys")

local screen = {}

local STDOUT = 1

---@return boolean
function screen.is_available()
  return sys.terminal_size(STDOUT) ~= nil and os.getenv("TERM") ~= "dumb"
end

--- The rows that a text takes, with its long lines wrapped.
---@param text string
---@param columns integer
---@return integer
local function height(text, columns)
  local rows = 0
  for line in (format.printable(text) .. "\n"):gmatch("([^\n]*)\n") do
    rows = rows + math.max(1, ((utf8.len(line) or #line) + columns - 1) // columns)
  end
  return rows
end

---@param cli cmd.Session
---@return fun(text: string) draw
function screen.region(cli)
  local shown
  return function(text)
    local columns, rows = sys.terminal_size(STDOUT)
    local taken = shown and columns and height(shown, columns)
    -- What has scrolled out of sight cannot be reached, so a text that tall is printed below the last.
    local erase = taken and taken < rows and ("\27[%dA\r\27[J"):format(taken) or ""
    cli:write(erase .. format.printable(text, cli:is_colored(STDOUT)) .. "\n")
    shown = text
  end
end

return screen
