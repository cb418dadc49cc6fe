--- Splits native HCL syntax into tokens, one at a time.
---
--- A token's kind is its own text for punctuation, "${" and "%{", and otherwise one of: name, number,
--- string (quoted, with nothing to unescape or interpolate), open_quote, close_quote, open_heredoc,
--- close_heredoc, text, close_template, newline, comment and eof.
local diagnostic = require("hcl.diagnostic")

local byte, find, sub = string.byte, string.find, string.sub

local scanner = {}

---@class hcl.Mode: hcl.Span
---@field scan fun(self: hcl.Scanner, at: integer): string, integer, integer
---@field outer? hcl.Mode
---@field from integer     where the construct opened
---@field to integer
---@field braces? integer  open inside this template sequence
---@field marker? string   ends this heredoc

---@class hcl.Scanner: hcl.Span
---@field source hcl.Source
---@field text string
---@field kind string        of the current token, which spans `from` to `to`
---@field last integer       where the token before it ended
---@field mode hcl.Mode
---@field comments? boolean  yield comments too
local Scanner = {}
Scanner.__index = Scanner

local NEWLINE, QUOTE, HASH, DOLLAR, PERCENT, STAR, SLASH = byte('\n"#$%*/', 1, -1)
local BACKSLASH, OPEN_BRACE, CLOSE_BRACE, TILDE, LESS, RETURN = byte("\\{}~<\r", 1, -1)

---@type table<integer, string>
local starts = {}
for code = 0, 255 do
  local char = string.char(code)
  starts[code] = (find(char, "[A-Za-z_]") or code > 127) and "name" or find(char, "%d") and "number" or nil
end

---@type table<integer, string>
local single = {}
for char in ("()[],?+-*%"):gmatch(".") do
  single[byte(char)] = char
end

local compound = {
  ["=="] = true,
  ["!="] = true,
  ["<="] = true,
  [">="] = true,
  ["&&"] = true,
  ["||"] = true,
  ["=>"] = true,
  ["::"] = true,
}

local within_names = { Mn = true, Mc = true, Nd = true, Pc = true }

local advice = {
  ["'"] = "Strings take double quotes.",
  ["`"] = "Strings take double quotes; for several lines, use a heredoc such as <<EOT.",
  [";"] = "Put each argument on a line of its own.",
  ["$"] = 'Outside a string, write the expression without "${" and "}".',
  ["&"] = 'Did you mean "&&"?',
  ["|"] = 'Did you mean "||"?',
  ["\u{201C}"] = 'Use the plain quote mark (").',
  ["\u{201D}"] = 'Use the plain quote mark (").',
  ["\u{A0}"] = "It is a no-break space; use a plain one.",
}

---@param at integer
function Scanner:invalid_character(at)
  local code = utf8.codepoint(self.text, at)
  local char = utf8.char(code)
  local shown = code > 32 and code < 127 and diagnostic.quote(char) or ("U+%04X"):format(code)
  local more = advice[char] and " " .. advice[char] or ""
  local span = { from = at, to = at + #char - 1 }
  diagnostic.raise(self.source, span, "Invalid character: %s has no meaning here.%s", shown, more)
end

---@param self hcl.Scanner
---@param from integer
---@return integer to
local function scan_name(self, from)
  local text = self.text
  local _, to = find(text, "^[A-Za-z0-9_-]*", from)
  while (byte(text, to + 1) or 0) > 127 do
    local code = utf8.codepoint(text, to + 1)
    local category = require("core.unicode").category(code)
    if not (find(category, "^L") or category == "Nl" or (to >= from and within_names[category])) then
      self:invalid_character(to + 1)
    end
    _, to = find(text, "^[A-Za-z0-9_-]*", to + 1 + #utf8.char(code))
  end
  return to --[[@as integer]]
end

--- Dots and exponents are taken greedily, so that "1.2.3" is one bad number rather than an index.
---@param text string
---@param from integer
---@return integer to
local function scan_number(text, from)
  local _, to = find(text, "^%d+", from)
  while true do
    local _, further = find(text, "^%.*%d+", to + 1)
    if not further then
      _, further = find(text, "^%.*[eE][+-]?%d+", to + 1)
    end
    if not further then
      return to --[[@as integer]]
    end
    to = further
  end
end

local scan_code

--- Finds the literal text that starts at `at`, or opens the template sequence that does.
---@param self hcl.Scanner
---@param at integer
---@param special string  pattern of the characters that may end the text
---@return string kind, integer from, integer to
local function scan_template(self, at, special)
  local text, next_at = self.text, at
  while true do
    local found = find(text, special, next_at)
    local char = found and byte(text, found)
    if char == DOLLAR or char == PERCENT then
      local following = byte(text, found + 1)
      if following ~= OPEN_BRACE then
        next_at = found + (following == char and byte(text, found + 2) == OPEN_BRACE and 3 or 1)
      elseif found > at then
        return "text", at, found - 1
      else
        local to = byte(text, at + 2) == TILDE and at + 2 or at + 1
        self.mode = { scan = scan_code, outer = self.mode, braces = 0, from = at, to = to }
        return char == DOLLAR and "${" or "%{", at, to
      end
    elseif char == BACKSLASH then
      next_at = found + (byte(text, found + 1) == NEWLINE and 1 or 2)
    elseif char == NEWLINE and self.mode.marker then
      return "text", at, found --[[@as integer]]
    else
      return "text", at, (found or #text + 1) - 1
    end
  end
end

---@param self hcl.Scanner
---@param at integer
---@return string kind, integer from, integer to
local function scan_quoted(self, at)
  local char = byte(self.text, at)
  if char == QUOTE then
    self.mode = self.mode.outer
    return "close_quote", at, at
  elseif not char or char == NEWLINE then
    local message =
      "Unterminated string: the closing quote is missing. For several lines, use a heredoc such as <<EOT."
    diagnostic.raise(self.source, self.mode, message)
  end
  return scan_template(self, at, '[$%%"\\\n]')
end

---@param self hcl.Scanner
---@param at integer
---@return string kind, integer from, integer to
local function scan_heredoc(self, at)
  local text, mode = self.text, self.mode
  if at > #text then
    diagnostic.raise(self.source, mode, "Unterminated heredoc: no later line holds only %s.", mode.marker)
  end
  if byte(text, at - 1) == NEWLINE then
    local _, indent = find(text, "^[ \t]*", at)
    local to = indent + #mode.marker
    if sub(text, indent + 1, to) == mode.marker then
      to = text:match("^[ \t]*()", to + 1) - 1
      if to == #text or find(text, "^\r?\n", to + 1) then
        self.mode = mode.outer
        return "close_heredoc", at, to --[[@as integer]]
      end
    end
  end
  return scan_template(self, at, "[$%%\n]")
end

---@param self hcl.Scanner
---@param at integer
---@return string kind, integer from, integer to
local function scan_bare_template(self, at)
  if at > #self.text then
    return "eof", at, at
  end
  return scan_template(self, at, "[$%%]")
end

---@param self hcl.Scanner
---@param at integer
---@return string kind, integer from, integer to
local function open_heredoc(self, at)
  local _, to, marker = find(self.text, "^<<%-?([A-Za-z_\128-\255][A-Za-z0-9_\128-\255-]*)\r?\n", at)
  if not to then
    local message =
      "Invalid heredoc: << must be followed by a bare name, such as EOT, and then the end of the line."
    diagnostic.raise(self.source, { from = at, to = at + 1 }, message)
  end
  self.mode = { scan = scan_heredoc, outer = self.mode, marker = marker, from = at, to = to - 1 }
  return "open_heredoc", at, to --[[@as integer]]
end

---@param self hcl.Scanner
---@param at integer
---@return integer? to  nil when no comment starts here
local function comment_end(self, at)
  local text = self.text
  local char, following = byte(text, at, at + 1)
  if char == HASH or following == SLASH then
    return (find(text, "\n", at, true) or #text + 1) - 1
  elseif following == STAR then
    local _, to = find(text, "*/", at + 2, true)
    return to
      or diagnostic.raise(self.source, { from = at, to = at + 1 }, 'Unterminated comment: "*/" is missing.')
  end
end

---@param self hcl.Scanner
---@param at integer
---@param char integer
---@return string kind, integer from, integer to
local function scan_punctuation(self, at, char)
  local text, mode = self.text, self.mode
  if char == OPEN_BRACE then
    mode.braces = mode.braces and mode.braces + 1
    return "{", at, at
  elseif
    mode.braces == 0 and (char == CLOSE_BRACE or char == TILDE and byte(text, at + 1) == CLOSE_BRACE)
  then
    self.mode = mode.outer
    return "close_template", at, char == TILDE and at + 1 or at
  elseif char == CLOSE_BRACE then
    mode.braces = mode.braces and mode.braces - 1
    return "}", at, at
  elseif char == LESS and byte(text, at + 1) == LESS then
    return open_heredoc(self, at)
  elseif char == RETURN and byte(text, at + 1) == NEWLINE then
    return "newline", at, at + 1
  end
  local pair = sub(text, at, at + 1)
  if compound[pair] then
    return pair, at, at + 1
  elseif pair == ".." and sub(text, at, at + 2) == "..." then
    return "...", at, at + 2
  elseif not find(pair, "^[=.:<>!/]") then
    self:invalid_character(at)
  end
  return sub(text, at, at), at, at
end

---@param self hcl.Scanner
---@param start integer
---@return string kind, integer from, integer to
function scan_code(self, start)
  local text = self.text
  local at = find(text, "[^ \t]", start)
  if not at then
    return "eof", #text + 1, #text + 1
  end
  local char = byte(text, at)
  local kind = starts[char]
  if kind == "name" then
    return kind, at, scan_name(self, at)
  elseif kind then
    return kind, at, scan_number(text, at)
  elseif char == NEWLINE then
    return "newline", at, at
  elseif char == QUOTE then
    local to = find(text, '[$%%"\\\n]', at + 1)
    if to and byte(text, to) == QUOTE then
      return "string", at, to
    end
    self.mode = { scan = scan_quoted, outer = self.mode, from = at, to = at }
    return "open_quote", at, at
  elseif single[char] then
    return single[char], at, at
  end
  local to = (char == HASH or char == SLASH) and comment_end(self, at)
  if not to then
    return scan_punctuation(self, at, char)
  elseif self.comments then
    return "comment", at, to
  end
  return scan_code(self, to + 1)
end

--- Moves to the next token.
function Scanner:advance()
  local last = self.to
  if self.kind ~= "newline" then
    self.last = last
  end
  local kind, from, to = self.mode.scan(self, last + 1)
  self.kind, self.from, self.to = kind, from, to
  if kind ~= "newline" then
    local source = self.source
    source.tokens, source.token_bytes = source.tokens + 1, source.token_bytes + to - from
  end
end

---@return string text  of the current token
function Scanner:token()
  return sub(self.text, self.from, self.to)
end

--- Returns a scanner that stands on the first token.
---@param source hcl.Source
---@param options? { comments?: boolean, template?: boolean }  `template`: all of the text is one template
---@return hcl.Scanner
function scanner.new(source, options)
  options = options or {}
  local mode = { scan = options.template and scan_bare_template or scan_code, from = 1, to = 1 }
  local self = { source = source, text = source.text, kind = "", from = 0, to = 0, last = 0, mode = mode }
  self.comments = options.comments
  setmetatable(self, Scanner):advance()
  return self
end

return scanner
