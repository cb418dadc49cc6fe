--- Makes a new input from old ones. It knows no format, only the words that the seeds hold.
local tables = require("util.tables")

local MOST_BYTES = 64 * 1024

-- stylua: ignore
local NUMBERS = {
  "0", "1", "-1", "-0", "00", "0.5", "255", "256", "65535", "65536", "2147483648", "4294967296", "9007199254740993",
  "9223372036854775807", "9223372036854775808", "-9223372036854775808", "18446744073709551616", "1e400", "1e-400",
  ("9"):rep(400), "",
}
-- stylua: ignore
local BYTES = {
  "\0", "\1", "\x7f", "\x80", "\xff", "\xff\xff", "\x7f\xff\xff\xff", "\xff\xff\xff\xff", ("\xff"):rep(8),
  ("\xff"):rep(8) .. "\x7f", ("\xff"):rep(9) .. "\1", "\xc0", "\xc3", "é", "\u{301}", "\u{feff}", "\u{10ffff}",
  "\xed\xa0\x80", "\r\n", "\n", " ", "%", "%s", "\\", '"', '""', "null", "[]", "{}", "true",
}

local RUNS = { " ", "\n", "0", "1", "a", "/", ".", "-", "(", "[", "{", "\\" }

local Mutator = {}
Mutator.__index = Mutator

function Mutator.new(random, seeds)
  local words = tables.set(BYTES)
  for _, seed in ipairs(seeds) do
    for _, pattern in ipairs({ "[%a_][%w_]*", "%p%p?", '"[^"\n]*"' }) do
      for word in seed:gmatch(pattern) do
        words[word] = true
      end
    end
  end
  return setmetatable({ random = random, words = tables.keys(words) }, Mutator)
end

--- Each is given the text after a random place, and returns what goes there, and how much of the text it replaces.
local CHANGES = {
  function(self, rest)
    return string.char((rest:byte() or 0) ~ 1 << self.random:number(8) - 1), 1
  end,
  function(self, rest)
    return string.char(((rest:byte() or 0) + self.random:number(9) - 5) % 256), 1
  end,
  function(self)
    return string.char(self.random:number(256) - 1), self.random:number(2) - 1
  end,
  function(self)
    local bytes = self.random:pick(BYTES)
    return bytes, self.random:one_in(2) and #bytes or 0
  end,
  function(self)
    return self.random:pick(self.words), 0
  end,
  function(self, rest)
    return "", self.random:one_in(8) and #rest or self.random:small(256)
  end,
  function(self, rest)
    local piece = rest:sub(1, self.random:small(64))
    return piece:rep(self.random:small(4)), 0
  end,
  -- A long run of one thing is what makes a pattern backtrack, or a parser recurse.
  function(self, rest)
    local piece = self.random:one_in(3) and self.random:pick(RUNS) or rest:sub(1, self.random:small(4))
    return piece:rep(self.random:one_in(6) and 12000 // math.max(#piece, 1) or 2), 0
  end,
  function(self, _, other)
    local from = self.random:number(#other + 1)
    return other:sub(from, from + self.random:small(256)), self.random:small(256) - 1
  end,
  function(self, rest)
    local before, after = rest:match("^(%D*)%d+()")
    return (before or "") .. self.random:pick(NUMBERS), (after or 1) - 1
  end,
  function(self, rest)
    local before, after = rest:match("^(.-[^%w_])[%a_][%w_]*()")
    return (before or "") .. self.random:pick(self.words), (after or 1) - 1
  end,
  function(self, rest)
    local before, after = rest:match('^(.-[=:] ?)"[^"\n]*"()')
    local text = self.random:pick(self.random:one_in(2) and NUMBERS or self.words):gsub('"', "")
    return before and before .. '"' .. text .. '"' or "", (after or 1) - 1
  end,
  function(self, rest, other)
    local line, borrowed =
      rest:match("^[^\n]*\n?"), other:match("\n([^\n]*\n)", self.random:number(#other + 1))
    return line .. (borrowed or ""), self.random:one_in(2) and #line or #rest:match("^[^\n]*\n?[^\n]*\n?")
  end,
}

function Mutator:mutate(input, other)
  for _ = 1, self.random:one_in(2) and 1 or self.random:number(5) do
    local at = self.random:number(#input + 1)
    local put, replaced = self.random:pick(CHANGES)(self, input:sub(at), other)
    input = (input:sub(1, at - 1) .. put .. input:sub(at + replaced)):sub(1, MOST_BYTES)
  end
  return input
end

return Mutator
