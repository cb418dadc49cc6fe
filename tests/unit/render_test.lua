local codec = require("core.codec")
local json = require("json")
local render = require("api.render")
local schema = require("schema")
local test = require("tests.lib.test")

schema.record("Rendered", { { "Name", "string" }, { "Count", "int" }, { "Tags", "[]string" } })

test.case("the text of a record follows every change to it, or to what is laid over it", function()
  local method, Rendered = { kind = "read", result_type = "Rendered" }, schema.type("Rendered")
  local function check(stored, changes)
    local record = codec.raw(Rendered:pack(stored), changes)
    for _, pretty in ipairs({ false, false, true, false }) do
      test.equal(render(method, record, pretty, "/v1/one"), Rendered:to_json(record, pretty))
    end
  end
  check({ Name = "a" })
  check({ Name = "b" })
  local changes = { Count = 1 }
  check({ Name = "b" }, changes)
  changes.Count = 2
  check({ Name = "b" }, changes)
  check({ Name = "b" }, { Count = 2, Name = json.null })
  check({ Name = "b" }, { Count = 2 })
  changes.Tags = { "x" }
  check({ Name = "b" }, changes)
  changes.Tags[2] = "y"
  check({ Name = "b" }, changes)
end)

return test.run()
