--- The rules of gossip, autopilot and joining.
local Autopilot = require("server.autopilot")
local Pool = require("gossip")
local Roster = require("gossip.roster")
local crypto = require("core.crypto")
local join = require("join")
local providers = require("join.providers")
local tables = require("util.tables")
local test = require("tests.lib.test")
local wire = require("gossip.wire")

local SECOND = require("util.duration").SECOND

local function member(name, status, incarnation, changes)
  local tags = { id = name, region = "global", port = "4647", rpc_addr = "x" }
  local addr = "10.0.0." .. name:byte()
  return tables.merge({
    Name = name,
    Addr = addr,
    Port = 4648,
    Tags = tags,
    Status = status or "alive",
    Incarnation = incarnation or 1,
  }, changes)
end

local function roster_of(...)
  local roster = Roster.new(member("a"), function() end)
  for _, claim in ipairs({ ... }) do
    roster:merge(claim)
  end
  return roster
end

test.case("a suspect fails unless it denies it, and hearsay of a failure only makes a suspect", function()
  local roster = roster_of(member("b"), member("c"), member("b", "failed"), member("c", "suspect"))
  test.equal(roster.members.b.Status, "suspect")
  roster:merge(member("b", "alive", 1))
  roster:merge(member("c", "alive", 2))
  for _ = 1, 5 do
    roster:age()
  end
  test.equal({ roster.members.b.Status, roster.members.c.Status }, { "failed", "alive" })
  test.equal(roster:digest(), roster_of(member("c", "alive", 2)):digest())
end)

test.case("a server overrules what is said of it, but not a namesake", function()
  test.equal(roster_of(member("a", "left", 7)).me, member("a", "alive", 8))
  local namesake = member("z", "alive", 9, { Name = "a" })
  test.equal(roster_of(namesake).me, member("a"))
  test.equal(roster_of(member("b"), tables.merge(namesake, { Name = "b" })).members.b.Tags.id, "b")
end)

test.case("a pruned member is not brought back by those who still list it", function()
  test.equal(
    roster_of(member("b"), member("b", "pruned"), member("b", "failed"), member("b", "left")).members.b,
    nil
  )
end)

test.case("a partition is noticed on both sides, and heals even where UDP is lost", function()
  local pools, cut = {}, false
  for _, name in ipairs({ "a", "b", "c" }) do
    local me = member(name, nil, nil, { Addr = "127.0.0.1", Port = 0 })
    local pool = assert(Pool.start({ me = me, ip = me.Addr, port = 0, key = "" }))
    pools[name] = pool
    test.cleanup(function()
      pool:close()
    end)
    function pool.tell(_, to, message)
      return (name == "c") == (to.Name == "c") and Pool.tell(pool, to, message)
    end
    function pool.exchange(_, address, question)
      if cut and (name == "c") ~= (question.To == "c") then
        return nil, "cut off"
      end
      return Pool.exchange(pool, address, question)
    end
    test.equal(pool:join({ "127.0.0.1:" .. pools.a.me.Port }), 1)
  end
  local function wait_until(wanted)
    test.wait_for(wanted, function()
      local views = tables.map({ pools.a, pools.b, pools.c }, function(pool)
        return table.concat(tables.map(pool:list(), function(each)
          return each.Status:sub(1, 1)
        end))
      end)
      return assert(table.concat(views, " ") == wanted, table.concat(views, " "))
    end)
  end
  wait_until("aaa aaa aaa")
  cut = true
  wait_until("aaf aaf ffa")
  cut = false
  wait_until("aaa aaa aaa")
end)

test.case("a sealed message opens only whole, with its key and its challenge", function()
  local key, other = ("k"):rep(32), ("o"):rep(16)
  local bytes = wire.encode({ key }, { Kind = "ping", From = member("a") }, "challenge")
  test.equal(assert(wire.decode({ other, key }, bytes, "challenge")).Kind, "ping")
  test.fails("no installed gossip key", wire.decode({ other }, bytes, "challenge"))
  test.fails("no installed gossip key", wire.decode({ key }, bytes, "another"))
  test.fails("only one of the two", wire.decode({ key }, wire.encode({}, { From = member("a") }, ""), ""))
  for at = 1, #bytes do
    local flipped = bytes:sub(1, at - 1) .. string.char(bytes:byte(at) ~ 1) .. bytes:sub(at + 1)
    assert(
      not wire.decode({ key }, flipped, "challenge")
        and not wire.decode({ key }, bytes:sub(1, at - 1), "challenge")
    )
  end
  test.fails(
    "no valid server",
    wire.decode({}, wire.encode({}, { From = member("a", nil, nil, { Addr = "x" }) }, ""), "")
  )
end)

test.case("AES-GCM opens the second test case of its specification", function()
  local sealed = ("\0"):rep(12)
    .. ("0388dace60b6a392f328c2b971b2fe78ab6e47d42cec13bdf53a67b21257bddf"):gsub("..", function(hex)
      return string.char(tonumber(hex, 16))
    end)
  test.equal(crypto.unseal(sealed, ("\0"):rep(16), ""), ("\0"):rep(16))
  test.fails("16, 24 or 32", crypto.seal("text", "short", ""))
end)

--- What autopilot does at 100 s. Each server is its name, and how it differs from a healthy voter.
local function decision(servers, settings)
  local standings, members = {}, {}
  for name, changes in tables.sorted(servers) do
    members[name] = member(name, changes.status)
    local address = members[name].Addr .. ":4647"
    local healthy = { id = name, address = address, voter = true, healthy = not changes.gone, since = 0 }
    standings[#standings + 1] = not changes.new and tables.merge(healthy, { member = members[name] }, changes)
      or nil
  end
  local config = tables.merge(
    { CleanupDeadServers = true, MinQuorum = 0, ServerStabilizationTime = 10 * SECOND },
    settings
  )
  local change = Autopilot.decide(standings, members, config, 100 * SECOND)
  return change
    and ("%s %s"):format(not change.address and "remove" or change.voter and "vote" or "follow", change.id)
end

test.case("autopilot gives a newcomer a vote only once it has been healthy for long enough", function()
  test.equal(decision({ a = {}, b = { new = true } }), "follow b")
  test.equal(decision({ a = {}, b = { voter = false, since = 95 * SECOND } }), nil)
  test.equal(decision({ a = {}, b = { voter = false, healthy = false } }), nil)
  test.equal(decision({ a = {}, b = { voter = false, since = 90 * SECOND } }), "vote b")
end)

test.case("autopilot removes a dead server only where that is safe and wanted", function()
  local dead = { gone = true, status = "failed" }
  local lately = tables.merge(dead, { since = 90 * SECOND })
  test.equal(decision({ a = {}, b = {}, c = dead }), "remove c")
  test.equal(decision({ a = {}, b = {}, c = lately }), nil)
  test.equal(decision({ a = {}, b = {}, c = lately, d = { promoted = 95 * SECOND } }), "remove c")
  test.equal(decision({ a = {}, b = {}, c = dead }, { MinQuorum = 3 }), nil)
  test.equal(decision({ a = {}, b = {}, c = dead }, { CleanupDeadServers = false }), nil)
  test.equal(decision({ a = {}, b = {}, c = dead, d = dead }), nil)
  test.equal(
    decision({ a = {}, b = {}, c = { status = "left", healthy = false } }),
    nil,
    "one that Raft hears"
  )
end)

test.case("an entry to join is checked before it is followed", function()
  for entry, problem in pairs({
    ["provider=aws tag_key=k"] = "tag_key and tag_value are required",
    ["provider=aws tag_key=k tag_value=v colour=red"] = "colour is not one of",
    ['provider=aws tag_key="k'] = "lacks its closing quote",
    ["provider=gce tag_value=v zone_pattern=("] = "zone_pattern",
    ["provider=azure tag_name=k"] = "give either",
    ["provider=k8s"] = "must be aws, azure or gce",
    ["exec= "] = "names no program",
    ["host:port"] = "must be a host",
  }) do
    test.contains(join.check(entry), problem)
  end
  test.equal(assert(providers.read([[provider=gce tag_value="a \"b\" \\"]])).tag_value, [[a "b" \]])
  test.equal(providers.redact('a=b secret_access_key="x y" c=d'), "a=b secret_access_key=<redacted> c=d")
end)

test.case("entries give addresses, and one that fails does not hide the others", function()
  local addresses, problems =
    join.resolve({ "::1", "exec=echo 10.0.0.1,10.0.0.2:9 | tr , ' '", "exec=false" }, 4648)
  test.equal(addresses, { "10.0.0.1:4648", "10.0.0.2:9", "[::1]:4648" })
  test.contains(problems[1], "false exited with 1")
end)

test.case("requests to AWS are signed as in its published example", function()
  local headers = require("cloud.aws_signature")({
    host = "example.amazonaws.com",
    query = "",
    region = "us-east-1",
    service = "service",
    seconds = 1440938160,
  }, { AccessKeyId = "AKIDEXAMPLE", SecretAccessKey = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY" })
  test.contains(
    headers.Authorization,
    "Signature=5fa00fa31553b73ebf1942676e86291e8372ff2a2260956d9b8aae1d763fbf31"
  )
end)

return test.run()
