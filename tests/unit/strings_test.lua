local strings = require("util.strings")
local test = require("tests.lib.test")

test.case("each helper agrees with the pattern that it stands for", function()
  local function check(text)
    test.equal(strings.trim(text), text:match("^%s*(.-)%s*$"))
    test.equal(strings.trim(text, "%s/"), text:match("^[%s/]*(.-)[%s/]*$"))
    test.equal(strings.trim_end(text), (text:gsub("%s+$", "")))
    test.equal(strings.trim_end(text, "/"), (text:gsub("/+$", "")))
    test.equal(strings.after_last(text, "/"), text:match("[^/]*$"))
    test.equal(strings.after_last(text, "^%w_"), text:match("[%w_]*$"))
    for character in (#text < 5 and "a/ \n\0" or ""):gmatch(".") do
      check(text .. character)
    end
  end
  check("")
end)

--- A pattern that tries every start anew would take an hour over this many.
local LONG = 1000000

test.case("long runs of one character are got through", function()
  local spaces, letters, slashes = (" "):rep(LONG), ("a"):rep(LONG), ("/"):rep(LONG)
  test.equal(strings.trim(spaces), "")
  test.equal(#strings.trim("a" .. spaces .. "a "), #spaces + 2)
  test.equal(#strings.trim_end(slashes .. "a/", "/"), #slashes + 1)
  test.equal(strings.after_last(letters .. "/b", "/"), "b")
  test.equal(require("cmd.lib.format").columns({ { spaces } }), "<none>")
  test.equal(require("template.helpers").explodeMap({ ["b/" .. letters] = 1 }), { b = { [letters] = 1 } })
  local artifact = { GetterMode = "file", GetterSource = letters .. "/b/" }
  local job = require("jobspec.defaults")({ TaskGroups = { { Tasks = { { Artifacts = { artifact } } } } } })
  test.equal(job.TaskGroups[1].Tasks[1].Artifacts[1].RelativeDest, "local/b")
  test.equal(require("api.http_request").pairs(letters .. ",a=b=c"), { a = "b=c" })
  local digits = ("1"):rep(LONG)
  local ranged = { ID = "j", Constraints = {} }
  for position, range in ipairs({ spaces .. "x", digits .. " x" }) do
    ranged.Constraints[position] = { LTarget = "${attr.v}", Operand = "version", RTarget = range }
  end
  local _, errors = require("jobspec.admission").run(require("jobspec.canonical")(ranged))
  test.equal(select(2, table.concat(errors):gsub("is not a valid version range", "")), 2)
end)

return test.run()
