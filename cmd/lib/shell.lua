--- Command lines that are printed for a user to paste into a shell.
local shell = {}

---@param word string
---@return string
function shell.quote(word)
  return word:find("^[%w_./:=@,+-]+$") and word or "'" .. word:gsub("'", "'\\''") .. "'"
end

--- A flag and its value, in the double quotes that Nomad prints where those are safe.
---@param name string
---@param value string
---@return string
function shell.flag(name, value)
  return ("-%s=%s"):format(name, value:find('[%c"$`\\!]') and shell.quote(value) or '"' .. value .. '"')
end

return shell
