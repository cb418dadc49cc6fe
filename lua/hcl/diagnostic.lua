--- Errors that know their place in a file.
---
--- Inside this package a diagnostic is raised as a Lua error. The entry points catch it, and hand
--- their callers `nil, text`.
local limits = require("hcl.limits")

local diagnostic = {}

---@class hcl.Span
---@field from integer  offset of the first byte
---@field to integer    offset of the last byte

---@class hcl.Diagnostic
---@field message string
---@field source? hcl.Source
---@field from? integer
---@field to? integer
---@field path? string     the blocks around the place
---@field hint? string     lines to show under the source
---@field misspelt? string  a name that is not among `known`; the suggestion is sought only if the error is shown
---@field known? table<string, any>
---@field fatal? boolean   a limit was passed, so nothing may carry on
---@field secret? boolean  the source line must not be shown

local Diagnostic = {}

local SHOWN_BEFORE, SHOWN_AFTER = 60, 80

---@param source hcl.Source?
---@param span hcl.Span?
---@param format string
---@param ... any
---@return hcl.Diagnostic
function diagnostic.new(source, span, format, ...)
  local message = select("#", ...) > 0 and format:format(...) or format
  local problem = { message = message, source = source, from = span and span.from, to = span and span.to }
  return setmetatable(problem, Diagnostic)
end

---@param source hcl.Source?
---@param span hcl.Span?  nil leaves the place to whoever catches it
---@param format string
---@param ... any
---@return any nothing  it never returns, so it can end a chain of `or`
function diagnostic.raise(source, span, format, ...)
  error(diagnostic.new(source, span, format, ...), 0)
end

--- Raises an error that `try` and `can` do not absorb.
---@param source hcl.Source?
---@param span hcl.Span?
---@param format string
---@param ... any
function diagnostic.past_limit(source, span, format, ...)
  local problem = diagnostic.new(source, span, "Limit exceeded: " .. format, ...)
  problem.fatal = true
  error(problem, 0)
end

---@param ok boolean
---@param result any
---@param ... any
---@return boolean ok
---@return any ...
local function only_diagnostics(ok, result, ...)
  if not ok and getmetatable(result) ~= Diagnostic then
    error(result, 0)
  end
  return ok, result, ...
end

--- Like `pcall`, but any error other than a diagnostic is a bug, and goes on up.
---@param action function
---@param ... any
---@return boolean ok
---@return any ...
function diagnostic.catch(action, ...)
  return only_diagnostics(pcall(action, ...))
end

--- Like `catch`, but a passed limit goes on up too.
---@param action function
---@param ... any
---@return boolean ok
---@return any result
function diagnostic.attempt(action, ...)
  local ok, result = only_diagnostics(pcall(action, ...))
  if not ok and result.fatal then
    error(result, 0)
  end
  return ok, result
end

---@param text string
---@return string text  without the control characters that a terminal would obey
local function printable(text)
  return (text:gsub("[%z\1-\8\11-\31\127]", "?"):gsub("\194[\128-\159]", "?"))
end

---@param text string
---@param offset integer
---@return integer offset  moved back to the start of a character
local function character_start(text, offset)
  while offset > 1 and (text:byte(offset) or 0) & 0xC0 == 0x80 do
    offset = offset - 1
  end
  return offset
end

--- Quotes a user's text for a message: short, and on one line.
---@param text string
---@return string
function diagnostic.quote(text)
  if #text > 80 then
    text = text:sub(1, character_start(text, 78) - 1) .. "..."
  end
  return '"' .. text:gsub('[\n\t"]', { ["\n"] = "\\n", ["\t"] = "\\t", ['"'] = '\\"' }) .. '"'
end

---@param problem hcl.Diagnostic
---@param line integer
---@param line_start integer
---@return string lines  the source line, and carets under the span
local function excerpt(problem, line, line_start)
  local text, from = problem.source.text, problem.from --[[@as integer]]
  local line_end = (text:find("\n", from, true) or #text + 1) - 1
  local first = character_start(text, math.max(line_start, from - SHOWN_BEFORE))
  local last = character_start(text, math.min(line_end, from + SHOWN_AFTER) + 1) - 1
  local before = (first > line_start and "..." or "") .. text:sub(first, from - 1)
  local shown = before .. text:sub(from, last):gsub("\r$", "") .. (last < line_end and "..." or "")
  local width = utf8.len(text:sub(from, math.min(problem.to or from, last))) or 1
  local indent = before:gsub("[\128-\191]", ""):gsub("[^\t]", " ")
  local gutter = (" "):rep(#tostring(line))
  return ("  %d | %s\n  %s | %s%s"):format(line, shown, gutter, indent, ("^"):rep(math.max(width, 1)))
end

---@param problem hcl.Diagnostic
---@return string
local function render_one(problem)
  local message = problem.message
    .. (problem.known and diagnostic.suggest(problem.misspelt, problem.known) or "")
  local source, lines = problem.source, { message }
  if problem.path and problem.path ~= "" then
    lines[2] = "  in " .. problem.path
  end
  if source and problem.from then
    local line, column, line_start = source:position(problem.from)
    lines[1] = ("%s:%d:%d: %s"):format(source.name, line, column, message)
    if not problem.secret then
      lines[#lines + 1] = excerpt(problem, line, line_start)
    end
  elseif source then
    lines[1] = ("%s: %s"):format(source.name, message)
  end
  if problem.hint and not problem.secret then
    lines[#lines + 1] = "  " .. problem.hint:gsub("\n", "\n  ")
  end
  return printable(table.concat(lines, "\n"))
end
Diagnostic.__tostring = render_one

---@param problems hcl.Diagnostic[]
---@return string
function diagnostic.render(problems)
  local parts = {}
  for i = 1, math.min(#problems, limits.errors) do
    parts[i] = render_one(problems[i])
  end
  if #problems > limits.errors then
    parts[#parts + 1] = "There are more errors after these."
  end
  return table.concat(parts, "\n\n")
end

--- Calls `action`, and turns a raised diagnostic into `nil, text`.
---@param action function
---@param ... any
---@return any result
---@return string? err
function diagnostic.protect(action, ...)
  local ok, result, err = diagnostic.catch(action, ...)
  if not ok then
    return nil, render_one(result)
  end
  return result, err
end

---@param a string
---@param b string
---@return integer edits  insertions, deletions, changes and swaps of neighbours
local function distance(a, b)
  local older, previous = {}, {}
  for j = 0, #b do
    previous[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local change = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(previous[j] + 1, row[j - 1] + 1, previous[j - 1] + change)
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], older[j - 2] + 1)
      end
    end
    older, previous = previous, row
  end
  return previous[#b]
end

---@param name string
---@param known table<string, any>  its keys are the names that would have been right
---@return string sentence          empty, or ` Did you mean "x"?`
function diagnostic.suggest(name, known)
  if #name > 64 then
    return ""
  end
  local best, fewest, tried = nil, #name <= 4 and 1 or 2, 0
  for candidate in pairs(known) do
    if math.abs(#candidate - #name) <= fewest and candidate ~= name then
      local edits = distance(name:lower(), candidate:lower())
      if edits < #name and (edits < fewest or edits == fewest and (not best or candidate < best)) then
        best, fewest = candidate, edits
      end
    end
    tried = tried + 1
    if tried > 200 then
      return ""
    end
  end
  return best and (" Did you mean %s?"):format(diagnostic.quote(best)) or ""
end

return diagnostic
