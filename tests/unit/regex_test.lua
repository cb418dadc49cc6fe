local regex = require("core.regex")
local test = require("tests.lib.test")

local function compile(pattern)
  return assert(regex.compile(pattern))
end

test.case("matches as Go does", function()
  for _, case in ipairs({
    { "^web-\\d+$", "web-12", "web-12" },
    { "^a$", "a\n", false },
    { "(?m)^b$", "a\nb\nc", "b" },
    { "(?i)É", "é", "é" },
    { "[\\w-.]+", " a-b.c ", "a-b.c" },
    { "[[:alpha:]]+", "1ab2", "ab" },
    { "[:a:]+", "b:a:", ":a:" },
    { "[]a]+", "b]a", "]a" },
    { "a{,2}", "a{,2}", "a{,2}" },
    { "\\Q(?=\\E", "(?=", "(?=" },
    { "\\v", "\n", false },
    { "\\101\\p{Greek}\\x{41}", "AαA", "AαA" },
    { "a+?", "aaa", "a" },
    { "", "", "" },
  }) do
    local found = compile(case[1]):match(case[2])
    test.equal(found and found[0], case[3], case[1])
  end
  test.equal(compile("(a)|(b)"):match("b"), { [0] = "b", "", "b" })
end)

test.case("refuses what Go refuses", function()
  for pattern, why in pairs({
    ["a(?=b)"] = "unsupported Perl syntax: `(?=`",
    ["(?<!a)b"] = "unsupported Perl syntax",
    ["(a)\\1"] = "invalid escape sequence: `\\1`",
    ["a++"] = "nested repetition",
    ["a{1001}"] = "invalid repeat count",
    ["(*UTF)a"] = "missing argument",
    ["[a"] = "missing closing ]",
    ["(a"] = "missing closing parenthesis",
    ["(?"] = "unsupported Perl syntax",
    ["a\\"] = "trailing backslash",
    [("a"):rep(20000)] = "at most 16384 bytes",
  }) do
    test.fails(why, regex.compile(pattern))
  end
end)

test.case("replaces", function()
  test.equal(compile("a*"):replace("baaéc", "-"), "-b-é-c-")
  test.equal(compile("(?P<x>a)(b)"):replace("ab", "$2${x}$$ $1z ${1}z $9 $"), "ba$  az  $")
end)

test.case("gives up on a costly search, and on bytes that are not text", function()
  test.fails("too many steps", compile("^(a+)+$"):match(("a"):rep(100) .. "b"))
  test.fails("too many steps", compile("a*[bc]"):match(("a"):rep(1000000)))
  test.fails("longer than 32 MiB", compile("a"):replace(("a"):rep(10000), ("b"):rep(10000)))
  test.fails("not UTF-8", compile("a"):match("\255a"))
end)

return test.run()
