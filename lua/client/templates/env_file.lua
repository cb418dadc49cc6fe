--- Reads the `NAME=value` lines of a template with `env = true`.
local files = require("util.files")
local json = require("json")

--- A value is bare, in 'single quotes' or in "JSON's quotes", or several of those in a row.
---@param text string
---@return string?, string?
local function read_value(text)
  local value, at = "", 1
  while at <= #text do
    local mark = text:sub(at, at)
    local piece, after
    if mark == "#" then
      break
    elseif mark == "'" then
      piece, after = text:match("^'([^']*)'()", at)
    elseif mark == '"' then
      after = at + 1
      while text:find('^[^"\\]*\\.', after) do
        after = text:match('^[^"\\]*\\.()', after)
      end
      after = text:match('^[^"\\]*"()', after)
      piece = after and json.decode((text:sub(at, after - 1):gsub("\t", "\\t")))
    else
      piece, after = text:match("^([^\"'#]+)()", at)
      piece = (after > #text or text:sub(after, after) == "#") and piece:gsub("%f[ \t][ \t]+$", "") or piece
    end
    if not piece then
      return nil, "a quote is not closed, or has a bad escape"
    end
    value, at = value .. piece, after
  end
  return value
end

---@param content string
---@return table<string, string>?, string?
return function(content)
  local env, number = {}, 0
  for line in (files.without_mark(content) .. "\n"):gmatch("(.-)\r?\n") do
    number, line = number + 1, line:gsub("^%s+", ""):gsub("^export%s+", "")
    if line ~= "" and line:sub(1, 1) ~= "#" then
      local name, rest = line:match("^([%a_][%w_./-]*)%s*=%s*(.*)$")
      local value, problem
      if name then
        value, problem = read_value(rest)
      end
      if not value or value:find("\0", 1, true) then
        return nil,
          ("line %d: %s"):format(
            number,
            problem or value and "a value cannot hold a NUL" or "it is not NAME=value"
          )
      end
      env[name] = value
    end
  end
  return env
end
