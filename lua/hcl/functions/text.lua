--- Functions on strings. Lengths and offsets count what a reader sees as characters.
local scopes = require("hcl.scope")
local strings = require("util.strings")
local unicode = require("core.unicode")
local value = require("hcl.value")

---@type table<string, hcl.Function>
local text = {}

local STRINGS = { kind = "list", element = "string" }

-- A step stands for 32 bytes, which is too few for work done on each character.
local BY_CHARACTER, BY_CLUSTER = 16, 2

text.lower = { "string", run = unicode.lower }
text.upper = { "string", run = unicode.upper }

---@param scope hcl.Scope
---@param subject string
---@param drops fun(code: integer): boolean
---@return string
local function trim(scope, subject, drops)
  local first, last = 1, #subject
  while first <= last and drops(utf8.codepoint(subject, first)) do
    first = utf8.offset(subject, 2, first)
    scopes.spend(scope, 1)
  end
  while last >= first and drops(utf8.codepoint(subject, utf8.offset(subject, 0, last))) do
    last = utf8.offset(subject, 0, last) - 1
    scopes.spend(scope, 1)
  end
  return subject:sub(first, last)
end

---@param code integer
---@return boolean
local function is_space(code)
  return code >= 9 and code <= 13 or code == 0x85 or unicode.category(code):find("^Z") ~= nil
end

text.trimspace = {
  "string",
  scoped = true,
  run = function(scope, subject)
    return trim(scope, subject, is_space)
  end,
}

text.chomp = {
  "string",
  cost = BY_CLUSTER,
  run = function(subject)
    return strings.trim_end(subject, "\r\n")
  end,
}

text.trim = {
  "string",
  "string",
  scoped = true,
  run = function(scope, subject, characters)
    scopes.spend(scope, #characters // 4)
    local dropped = {}
    for _, code in utf8.codes(characters) do
      dropped[code] = true
    end
    return trim(scope, subject, function(code)
      return dropped[code]
    end)
  end,
}

text.trimprefix = {
  "string",
  "string",
  run = function(subject, prefix)
    return subject:sub(1, #prefix) == prefix and subject:sub(#prefix + 1) or subject
  end,
}

text.trimsuffix = {
  "string",
  "string",
  run = function(subject, suffix)
    return subject:sub(-#suffix) == suffix and subject:sub(1, -#suffix - 1) or subject
  end,
}

text.title = {
  "string",
  cost = BY_CHARACTER,
  run = function(subject)
    local starts_word = true
    return (
      subject:gsub(utf8.charpattern, function(char)
        local changed = starts_word and unicode.title(char) or char
        starts_word = #char == 1 and not char:find("[%w_]") or is_space(utf8.codepoint(char))
        return changed
      end)
    )
  end,
}

--- Cuts at each separator, or between characters if that is empty.
---@param scope hcl.Scope
---@param subject string
---@param separator string
---@return string[]
local function split(scope, subject, separator)
  local pieces, start = {}, 1
  -- A search may compare the whole separator at each offset.
  scopes.spend(scope, #subject * #separator // 8192)
  while separator ~= "" or start <= #subject do
    local stop = separator == "" and utf8.offset(subject, 2, start) or subject:find(separator, start, true)
    pieces[#pieces + 1] = subject:sub(start, (stop or 0) - 1)
    scopes.spend(scope, 1)
    if not stop then
      break
    end
    start = stop + #separator
  end
  return pieces
end

---@param pieces string[]
---@param separator string
---@return string
local function join(pieces, separator)
  value.check_length(#pieces * #separator)
  return table.concat(pieces, separator)
end

text.split = {
  "string",
  "string",
  scoped = true,
  run = function(scope, separator, subject)
    return value.list(split(scope, subject, separator), "string")
  end,
}

text.join = {
  "string",
  STRINGS,
  rest = STRINGS,
  run = function(separator, ...)
    local pieces = {}
    for _, list in ipairs({ ... }) do
      for _, piece in ipairs(list) do
        if type(piece) ~= "string" then
          return nil, "an element is null"
        end
        pieces[#pieces + 1] = piece
      end
    end
    return join(pieces, separator)
  end,
}

text.replace = {
  "string",
  "string",
  "string",
  scoped = true,
  run = function(scope, subject, old, new)
    local joined = join(split(scope, subject, old), new)
    return old ~= "" and joined or subject == "" and new or new .. joined .. new
  end,
}

text.indent = {
  "integer",
  "string",
  scoped = true,
  run = function(scope, spaces, subject)
    if spaces < 0 then
      return nil, "the number of spaces is negative"
    end
    value.check_length(spaces)
    return join(split(scope, subject, "\n"), "\n" .. (" "):rep(spaces))
  end,
}

text.regex_replace = {
  "string",
  "string",
  "string",
  scoped = true,
  run = function(scope, subject, pattern, template)
    local regex, why = require("core.regex").compile(pattern)
    if not regex then
      return nil, "invalid pattern: " .. why
    end
    local result, failure = regex:replace(subject, template)
    scopes.spend(scope, 20 + #pattern + regex:steps() // 16)
    return result, failure
  end,
}

---@param subject string
---@return integer
local function length(subject)
  return select(2, unicode.skip_clusters(subject, 1, math.maxinteger))
end

text.strlen = { "string", cost = BY_CLUSTER, run = length }

text.strrev = {
  "string",
  cost = BY_CHARACTER,
  run = function(subject)
    local clusters, start = {}, 1
    while start <= #subject do
      local after = unicode.skip_clusters(subject, start, 1)
      clusters[#clusters + 1], start = subject:sub(start, after - 1):reverse(), after
    end
    return table.concat(clusters):reverse()
  end,
}

text.substr = {
  "string",
  "integer",
  "integer",
  cost = BY_CLUSTER,
  run = function(subject, offset, count)
    -- As in Nomad, a count of 0 after a negative offset takes the rest.
    local takes_rest = count < 0 or count == 0 and offset < 0
    local first = unicode.skip_clusters(subject, 1, offset < 0 and length(subject) + offset or offset)
    return subject:sub(first, takes_rest and -1 or unicode.skip_clusters(subject, first, count) - 1)
  end,
}

return text
