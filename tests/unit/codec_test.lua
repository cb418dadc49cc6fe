local codec = require("core.codec")
local json = require("json")
local schema = require("schema")
local test = require("tests.lib.test")

schema.record("Leaf", { { "Size", "int", default = 7 }, { "Token", "string", secret = true } })
schema.record("Tree", {
  { "Name", "string" },
  { "Count", "?int" },
  { "Big", "uint", omitempty = true },
  { "At", "time" },
  { "Blob", "bytes", omitempty = true },
  { "Payload", "bytes", snappy = true, omitempty = true },
  { "Inner", "string", json = false },
  { "Leaf", "?Leaf", default = {} },
  { "Tags", "[]string" },
  { "Meta", "map[string]" },
  { "Children", "[]Tree", omitempty = true },
})
local Tree, any = schema.type("Tree"), schema.type("any")

test.case("absent fields are written as zeros and nulls, in declared order", function()
  test.equal(Tree:to_json({}), '{"Name":"","Count":null,"At":null,"Leaf":null,"Tags":null,"Meta":null}')
end)

test.case("empty differs from null, and an optional zero is kept", function()
  local text = '{"Name":"","Count":0,"At":null,"Leaf":null,"Tags":[],"Meta":{}}'
  test.equal(Tree:to_json(Tree:unpack(Tree:pack(Tree:from_json(text)))), text)
end)

test.case("untyped JSON is carried exactly", function()
  for _, text in ipairs({
    '{"a":[],"b":{},"c":null,"d":[null,1.5,1.0,"é\\n\\u0000"]}',
    "[9223372036854775807,-9223372036854775808,1766642544123456789,259200000000000,0.1,1e+300]",
  }) do
    test.equal(json.encode(json.decode(text)), text)
  end
  test.equal(json.decode('"\\ud83d\\ude00 \\ud83d \xff"'), "😀 \u{fffd} \u{fffd}")
  test.equal(
    json.encode({ a = { 1, {} }, b = json.array() }, " "),
    '{\n "a": [\n  1,\n  {}\n ],\n "b": []\n}'
  )
  test.contains(Tree:to_json(Tree:from_json('{"Big":18446744073709551615}')), ":18446744073709551615,")
end)

test.case("keys match in any case, and unknown ones are dropped", function()
  test.equal(
    Tree:from_json('\u{feff}{"nAmE":"x","Other":{"a":[1]},"Inner":"y"}\r\n', "sparse"),
    { Name = "x" }
  )
end)

test.case("defaults fill what is absent, never an explicit zero", function()
  test.equal(Tree:from_json("{}", "defaults").Leaf, { Size = 7, Token = "" })
  test.equal(Tree:complete({ Leaf = { Size = 0 } }).Leaf.Size, 0)
  test.equal(Tree:copy({ Leaf = {} }).Leaf.Size, 0)
end)

test.case("equal values pack to equal bytes", function()
  local forward, backward = {}, {}
  for number = 1, 50 do
    forward["k" .. number], backward["k" .. 51 - number] = "v", "v"
  end
  test.equal(Tree:pack({ Meta = forward, Name = "" }), Tree:pack({ Meta = backward, At = 0 }))
end)

test.case("secrets are left out unless revealed, also from raw parts", function()
  local value = { Children = { codec.raw(Tree:pack({ Leaf = { Token = "hush" } })) } }
  assert(not Tree:to_json(value):find("hush") and not Tree:to_wire(value):find("hush"))
  test.contains(Tree:to_json(value, nil, true), "hush")
  test.contains(Tree:to_wire(value, true), "hush")
end)

test.case("times are RFC 3339 in JSON and Go's binary form in msgpack", function()
  local time = schema.type("time")
  test.equal(time:from_json('"2026-12-25T09:30:00.25+01:30"'), 1798185600250000000)
  test.equal(time:to_json(1798185600250000000), '"2026-12-25T08:00:00.25Z"')
  test.equal(time:to_json(1798185600000000000), '"2026-12-25T08:00:00Z"')
  test.equal(time:from_json('"0001-01-01T00:00:00Z"'), 0)
  test.equal(time:pack(1000000002), "\xaf\1" .. string.pack(">i8I4i2", 62135596801, 2, -1))
  test.fails("want a time", time:from_json('"2026-02-30T00:00:00Z"'))
  test.fails("between the years", time:from_json('"9999-01-01T00:00:00Z"'))
end)

test.case("a span is text in JSON, and an integer elsewhere", function()
  local span, duration = schema.type("span"), require("util.duration")
  for _, value in ipairs({ 1, 999, 1500, 2000000, 1000000001, 60000000000, -5400000000000, math.maxinteger }) do
    test.equal(span:to_json(value), json.encode(duration.format(value)))
    test.equal({ span:from_json(span:to_json(value)), (span:from_json(tostring(value))) }, { value, value })
    test.equal(span:pack(value), schema.type("int"):pack(value))
  end
  test.equal(
    { span:from_json('""'), span:from_json('"1.5h"'), (span:from_json('"0"')) },
    { 0, 5400000000000, 0 }
  )
  for _, text in ipairs({ '"5"', '"h"', '"1d"', '"-"', '"9999999999h"' }) do
    test.fails("want a duration", span:from_json(text))
  end
end)

test.case("bytes are base64 in JSON, and Snappy where declared", function()
  local tree = Tree:from_json('{"Blob":"AP8=","Payload":"aGVsbG8="}')
  test.equal({ tree.Blob, tree.Payload }, { "\0\xff", "hello" })
  test.contains(Tree:to_json(tree), '"Blob":"AP8=","Payload":"aGVsbG8="')
  test.equal(Tree:unpack(any:pack({ Payload = "\10\4ab\17\2" })).Payload, "ababababab")
  test.fails("Snappy", Tree:unpack(any:pack({ Payload = "\10\4ab\17\3" })))
  test.fails("Blob: not valid base64", Tree:from_json('{"Blob":"A"}'))
end)

test.case("errors name the cause and the place", function()
  for text, want in pairs({
    ['{"Children":[{},{"Count":"3"}]}'] = "Children[1].Count: want an integer, got a string",
    ['{"Count":1.5}'] = "Count: want an integer, got the number 1.5",
    ['{"Count":9223372036854775808}'] = "Count: want an integer",
    ['{"Big":-1}'] = "Big: want an integer that is not negative",
    ['{"Meta":[]}'] = "Meta: want an object, got a list",
    ['{\n "Name" "x"}'] = "line 2, column 9: want ':'",
    ['{"Name":"x",}'] = "want a string, got '}'",
    ['{"Count":01}'] = "want ',' or '}'",
    ["{} x"] = "want the end of the input",
    [""] = "got the end of the input",
    ["\xff\xfe{\0}\0"] = "UTF-16",
    ['{"x":' .. ("["):rep(100000)] = "nested more than 100 deep",
    ['{"Children":[' .. ("{},"):rep(500000) .. "{}]}"] = "too many objects",
  }) do
    test.fails(want, Tree:from_json(text))
  end
  test.raises("Tags[0]: want a string, got a Lua number", Tree.pack, Tree, { Tags = { 1 } })
  test.fails("cut short", any:unpack("\xdd\xff\xff\xff\xff"))
  test.fails("nested more than", any:unpack(("\x91"):rep(1000) .. "\1"))
  test.fails("Count: want an integer, got a floating", Tree:unpack(any:pack({ Count = 1.0 })))
end)

test.case("damaged input is refused or survives a round trip", function()
  math.randomseed(1)
  local tree =
    { Name = "é", At = 5, Blob = "b", Payload = "p", Tags = { "t" }, Children = { { Count = -300 } } }
  local refused = 0
  for _, form in ipairs({ { Tree:pack(tree), Tree.unpack }, { Tree:to_json(tree), Tree.from_json } }) do
    for _ = 1, 20000 do
      local at = math.random(#form[1])
      local damaged = form[1]:sub(1, at - 1)
        .. string.char(math.random(0, 255))
        .. form[1]:sub(at + math.random(3))
      local value = form[2](Tree, damaged)
      if value then
        test.equal(Tree:unpack(Tree:pack(value)), value)
      else
        refused = refused + 1
      end
    end
  end
  assert(refused > 0 and refused < 40000)
end)

test.case("changes are laid over a packed record, and one field can be picked from it", function()
  schema.record("Layered", { { "A", "int" }, { "B", "string" }, { "C", "[]int" }, { "D", "bool" } })
  local Layered = schema.type("Layered")
  local packed = Layered:pack({ A = 1, B = "kept", C = { 1 } })
  local changed = Layered:pack(codec.raw(packed, { A = 0, C = codec.null, D = true }))
  test.equal(changed, Layered:pack({ B = "kept", D = true }))
  test.equal({ codec.field(packed, "B"), codec.field(changed, "C") }, { "\xa4kept" })
  test.fails("", codec.field(packed:sub(1, -2), "C"))
  test.raises("cannot encode", Layered.pack, Layered, codec.raw("\x01", {}))
end)

test.case("a float's JSON is the shortest text that reads back as it", function()
  local float = codec.type("float")
  for _, text in ipairs({
    "0.5",
    "-0.000125",
    "0.0001",
    "1.5e-05",
    "0.1234567",
    "123456789.000001",
    "0.30000000000000004",
  }) do
    test.equal(float:to_json(tonumber(text)), text)
  end
end)

test.case("a byte that needs an escape gets it at any place in a long string", function()
  local string_type = codec.type("string")
  for byte = 0, 255 do
    local alone = string_type:to_json(string.char(byte)):sub(2, -2)
    for place = 0, 16 do
      local before, after = ("a"):rep(place), ("b"):rep(16 - place)
      test.equal(
        string_type:to_json(before .. string.char(byte) .. after),
        '"' .. before .. alone .. after .. '"'
      )
    end
  end
end)

test.case("two packed records are joined", function()
  local loose = codec.type("any")
  test.equal(
    loose:unpack(codec.join(loose:pack({ a = 1 }), loose:pack({ b = "x", c = 2 }))),
    { a = 1, b = "x", c = 2 }
  )
  test.raises("not a packed record", codec.join, loose:pack({ a = 1 }), loose:pack("text"))
end)

test.case("asking for a plain type again and again keeps nothing", function()
  local function held_after(times)
    for _ = 1, times do
      test.equal(codec.type("uint"):unpack("\7"), 7)
    end
    collectgarbage()
    return collectgarbage("count")
  end
  local before = held_after(1)
  assert(held_after(10000) - before < 50, "types pile up")
end)

return test.run()
