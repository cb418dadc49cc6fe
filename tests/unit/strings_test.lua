local duration = require("util.duration")
local strings = require("util.strings")
local sys = require("core.sys")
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

test.case("long runs of one character take no time", function()
  local spaces, letters, slashes = (" "):rep(200000), ("a"):rep(200000), ("/"):rep(200000)
  local started = sys.steady()
  test.equal(strings.trim(spaces), "")
  test.equal(#strings.trim("a" .. spaces .. "a "), #spaces + 2)
  test.equal(#strings.trim_end(slashes .. "a/", "/"), #slashes + 1)
  test.equal(strings.after_last(letters .. "/b", "/"), "b")
  test.equal(require("cmd.lib.format").columns({ { spaces } }), "<none>")
  test.equal(require("template.helpers").explodeMap({ ["b/" .. letters] = 1 }), { b = { [letters] = 1 } })
  local artifact = { GetterMode = "file", GetterSource = letters .. "/b/" }
  local job = require("jobspec.defaults")({ TaskGroups = { { Tasks = { { Artifacts = { artifact } } } } } })
  test.equal(job.TaskGroups[1].Tasks[1].Artifacts[1].RelativeDest, "local/b")
  assert(sys.steady() - started < 5 * duration.SECOND)
end)

return test.run()
