--- The text of one file, checked and made uniform before anything parses it.
local diagnostic = require("hcl.diagnostic")
local files = require("util.files")
local limits = require("hcl.limits")

local source = {}

---@class hcl.Source
---@field name string
---@field text string
---@field tokens integer       how many have been parsed
---@field token_bytes integer  and their size
---@field private known? { offset: integer, line: integer }  the last line start that was looked up
local Source = {}
Source.__index = Source

local COMPLAINTS = {
  tokens = "the file has more than %d tokens.",
  nesting = "the nesting is deeper than %d levels.",
  elements = "this list has more than %d elements.",
}

--- Refuses a large file that is past a limit, before time and memory are spent on it. A small one is left
--- to the parser, which tells a missing bracket from deep nesting.
---@param json boolean
function Source:survey(json)
  if #self.text > limits.tokens // 32 then
    local limit, at = require("core.survey").exceeded(self.text, json, limits)
    if limit then
      diagnostic.past_limit(
        self,
        limit ~= "tokens" and { from = at, to = at } or nil,
        COMPLAINTS[limit],
        limits[limit]
      )
    end
  end
end

---@param offset integer
---@return integer line
---@return integer column      counted in characters
---@return integer line_start  offset of the line's first byte
function Source:position(offset)
  local text, line, start = self.text, 1, 1
  if self.known and self.known.offset <= offset then
    line, start = self.known.line, self.known.offset
  end
  while true do
    local newline = text:find("\n", start, true)
    if not newline or newline >= offset then
      break
    end
    line, start = line + 1, newline + 1
  end
  self.known = { offset = start, line = line }
  return line, (utf8.len(text, start, math.min(offset - 1, #text)) or offset - start) + 1, start
end

---@param span hcl.Span
---@return string
function Source:slice(span)
  return self.text:sub(span.from, span.to)
end

--- Drops a byte order mark and turns CRLF into LF. Raises if the text is too long or is not UTF-8.
---@param text string
---@param name string
---@param verbatim? boolean  keep line endings as they are
---@return hcl.Source
function source.new(text, name, verbatim)
  local self = setmetatable({ name = name, text = text, tokens = 0, token_bytes = 0 }, Source)
  if #text > limits.file_size then
    diagnostic.past_limit(self, nil, "the file is larger than %d MiB.", limits.file_size >> 20)
  end
  local start = text:sub(1, 4)
  if
    start:find("^\255\254")
    or start:find("^\254\255")
    or start:find("^%Z%z%Z%z")
    or start:find("^%z%Z%z%Z")
  then
    diagnostic.raise(self, nil, "Invalid character encoding: the file is UTF-16. Save it as UTF-8.")
  end
  self.text = files.without_mark(text)
  if not verbatim and text:find("\r\n", 1, true) then
    self.text = self.text:gsub("\r\n", "\n")
  end
  local valid, offset = utf8.len(self.text)
  if not valid then
    ---@cast offset integer
    local problem =
      diagnostic.new(self, { from = offset, to = offset }, "Invalid character encoding: this is not UTF-8.")
    problem.secret = true -- the line cannot be printed as it is
    error(problem, 0)
  end
  return self
end

--- Reads no more of a file than it takes to tell that it is past the size limit.
---@param file file*
---@param path string  for errors
---@return string? text
---@return string? err
function source.read_open(file, path)
  local parts, size = {}, 0
  repeat
    local part, failure = file:read(1 << 16)
    if failure then
      return nil, ("%s: %s"):format(path, failure)
    end
    parts[#parts + 1], size = part, size + #(part or "")
    if size > limits.file_size then
      return nil, ("%s: the file is larger than %d MiB"):format(path, limits.file_size >> 20)
    end
  until not part
  return table.concat(parts)
end

---@param path string
---@return string? text
---@return string? err
function source.read(path)
  local file <close>, why = io.open(path, "rb")
  if not file then
    return nil, why
  end
  return source.read_open(file, path)
end

---@param file hcl.Source
---@return boolean is_json  no file in either native syntax starts with a brace
function source.is_json(file)
  return file.text:find("^%s*{") ~= nil
end

return source
