--- DNS without sockets: packets, names, and the memory of answers.
local Catalogue = require("dns.catalogue")
local Zone = require("dns.zone")
local async = require("async")
local duration = require("util.duration")
local tables = require("util.tables")
local test = require("tests.lib.test")
local wire = require("dns.wire")

local TYPES = wire.TYPES

local function instance(address, health, ...)
  return { Address = address, Port = 80, Health = health or "success", Tags = { ... } }
end

local SERVICES = {
  ["default/web"] = {
    instance("10.0.0.1", nil, "V1.2"),
    instance("10.0.0.1"),
    instance("fd00::1"),
    instance("10.0.0.3", "failure", "bad"),
  },
  ["default/new"] = { instance("10.0.0.4", "pending") },
  ["default/named"] = { instance("db.example.com"), instance("no host") },
  ["default/service"] = { instance("10.0.0.5") },
  ["service/web"] = { instance("10.0.0.6") },
  ["default/many"] = {},
}
for number = 1, 200 do
  table.insert(SERVICES["default/many"], instance("10.1.0." .. number))
end

local zone = Zone.new("Drover.test.", 5, function(namespace, service)
  return SERVICES[namespace .. "/" .. service] or {}
end)

local function opt(size, version)
  return string.pack(">BI2I2BBI2I2", 0, TYPES.OPT, size, 0, version or 0, 0, 0)
end

local function packet(name, kind, additional, flags)
  local header = string.pack(">I2I2I2I2I2I2", 7, flags or 0x0100, 1, 0, 0, additional and 1 or 0)
  return header .. assert(wire.name(name)) .. string.pack(">I2I2", kind, 1) .. (additional or "")
end

--- The code's name, "tc" if it is truncated, and the counts of answers, authority and additional records.
local function summary(bytes, over_tcp)
  local query = wire.read(bytes)
  local response = query and wire.write(query, zone:answer(query), not over_tcp)
  if not response then
    return "nothing"
  end
  local id, flags, _, answers, authority, additional = string.unpack(">I2I2I2I2I2I2", response)
  assert(
    id == string.unpack(">I2", bytes) and flags & 0x8080 == 0x8000,
    "a response, that offers no recursion"
  )
  local code = flags & 15 | (query.code == 16 and response:byte(-6) << 4 or 0)
  local name = tables.filter(tables.keys(wire.CODES), function(each)
    return wire.CODES[each] == code
  end)[1]
  return ("%s%s %d %d %d"):format(name, flags & 0x200 ~= 0 and " tc" or "", answers, authority, additional),
    response
end

test.case("each name has its records, or the right lack of them", function()
  for question, expected in
    tables.sorted({
      ["web.service A"] = "NOERROR 1 0 0",
      ["WEB.Service.Default AAAA"] = "NOERROR 1 0 0",
      ["web.service ANY"] = "NOERROR 2 0 0",
      ["web.service SRV"] = "NOERROR 2 0 2",
      ["_web._tcp.service SRV"] = "NOERROR 2 0 2",
      ["_web._bad.service SRV"] = "NOERROR 0 1 0",
      ["v1.2.web.service SRV"] = "NOERROR 1 0 1",
      ["v9.web.service A"] = "NXDOMAIN 0 1 0",
      ["web.service SOA"] = "NOERROR 0 1 0",
      ["new.service A"] = "NOERROR 0 1 0",
      ["named.service SRV"] = "NOERROR 1 0 0",
      ["named.service A"] = "NOERROR 0 1 0",
      ["none.service A"] = "NXDOMAIN 0 1 0",
      ["web.service.other A"] = "NXDOMAIN 0 1 0",
      ["web.services A"] = "NXDOMAIN 0 1 0",
      ["service.service A"] = "NOERROR 1 0 0",
      ["web.service.service A"] = "NOERROR 1 0 0",
      ["service A"] = "NOERROR 0 1 0",
      ["service.team A"] = "NOERROR 0 1 0",
      ["_tcp.service A"] = "NOERROR 0 1 0",
      ["0a000001.addr A"] = "NOERROR 1 0 0",
      ["0a000001.addr AAAA"] = "NOERROR 0 1 0",
      ["0a00001.addr A"] = "NXDOMAIN 0 1 0",
      ["web.service AXFR"] = "REFUSED 0 0 0",
    })
  do
    local name, kind = question:match("(%S+) (%S+)")
    test.equal(summary(packet(name .. ".drover.test", TYPES[kind])), expected, question)
  end
  test.equal((summary(packet("drover.test", TYPES.SOA))), "NOERROR 1 0 0")
  test.equal((summary(packet("test", TYPES.A))), "REFUSED 0 0 0")
  test.equal((summary(packet("example.com", TYPES.A))), "REFUSED 0 0 0")
end)

test.case("an answer is cut to what the caller can take", function()
  local function many(additional, over_tcp)
    local text, response = summary(packet("many.service.drover.test", TYPES.A, additional), over_tcp)
    return { text, #response }
  end
  test.equal(many(), { "NOERROR tc 29 0 0", 506 })
  test.equal(many(opt(0)), { "NOERROR tc 28 0 1", 501 })
  test.equal(many(opt(65535)), { "NOERROR tc 73 0 1", 1221 })
  test.equal(many(nil, true), { "NOERROR 200 0 0", 3242 })
end)

test.case("a malformed packet gets its error, and random ones raise none", function()
  local good = packet("web.service.drover.test", TYPES.A, opt(1232))
  test.equal((summary(good)), "NOERROR 1 0 1")
  for length = 0, #good - 1 do
    test.equal(
      summary(good:sub(1, length)),
      length < 12 and "nothing" or "FORMERR 0 0 0",
      "cut at " .. length
    )
  end
  test.equal((summary(good .. "x")), "FORMERR 0 0 1")
  test.equal(
    (summary(good:sub(1, 12) .. "\xC0\x0C\0\1\0\1")),
    "FORMERR 0 0 0",
    "a name that points at itself"
  )
  test.equal((summary(good:sub(1, 12) .. ("\1a"):rep(128) .. "\0\0\1\0\1")), "FORMERR 0 0 0", "a long name")
  test.equal((summary(packet("drover.test", TYPES.A, nil, 0x8000))), "nothing", "a response")
  test.equal((summary(packet("drover.test", TYPES.A, nil, 0x2800))), "NOTIMP 0 0 0", "an update")
  test.equal((summary(packet("drover.test", TYPES.A, opt(512, 1)))), "BADVERS 0 0 1")
  math.randomseed(1)
  for _ = 1, 20000 do
    local bytes = good
    for _ = 1, math.random(4) do
      local at = math.random(#bytes)
      bytes = bytes:sub(1, at - 1) .. string.char(math.random(0, 255)) .. bytes:sub(at + math.random(0, 2))
    end
    assert(#(select(2, summary(bytes)) or "") <= 512)
  end
end)

test.case("many queries make one lookup, and its answer outlasts the servers for a while", function()
  local lookups, outcome = 0, { { Instances = { "a" }, LastContact = 0 } }
  local catalogue = Catalogue.new(function()
    lookups = lookups + 1
    async.pause()
    return table.unpack(outcome, 1, 3)
  end, duration.HOUR)
  local function find()
    return catalogue:find("default", "web")
  end
  local function age(time)
    local known = catalogue.known["default.web"]
    known.asked, known.as_of = known.asked - time, known.as_of - time
  end
  async.all({ find, find, find })
  test.equal({ lookups, find() }, { 1, { "a" } })
  outcome = { nil, "no servers", 500 }
  age(duration.MINUTE)
  test.equal({ find(), lookups }, { { "a" }, 2 })
  age(duration.HOUR)
  test.equal(select(2, find()), { code = wire.CODES.SERVFAIL, why = "no servers" })
  outcome = { nil, "Permission denied", 403 }
  test.wait_for("the refusal", function()
    return select(2, find()).code == wire.CODES.REFUSED
  end)
end)

test.case("a namespace is found whatever its case, and one without capitals comes first", function()
  local lists = 0
  local ask = require("dns.asker")(function(method, fields)
    if method == "ServiceRegistration.Health" then
      return fields
    end
    lists = lists + 1
    return { Namespaces = { { Name = "QA" }, { Name = "Team" }, { Name = "team" } } }
  end)
  test.equal({ ask("default", "web").Namespace, lists }, { "default", 0 })
  for asked, meant in pairs({ qa = "QA", team = "team", absent = "absent" }) do
    test.equal(ask(asked, "web"), { Namespace = meant, ServiceName = "web" })
  end
end)

return test.run()
