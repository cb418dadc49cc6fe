--- Variables and their locks, through the API and the command line.
local async = require("async")
local cluster = require("tests.lib.cluster")
local json = require("json")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

local ITEMS = { Items = { k = "v" } }

--- Checks a response's status, and returns its body, decoded if it is JSON.
local function expect(status, response)
  test.equal(response.status, status, response.body)
  return json.decode(response.body) or response.body
end

local function paths(list)
  return tables.map(list, function(each)
    return each.Namespace .. " " .. each.Path
  end)
end

test.case(
  "variables are written, checked, listed, found and removed, through a client of the other kind",
  function()
    local server = cluster.server()
    local agent = cluster.client(server, { program = cluster.subject == "drover" and "nomad" or "drover" })
    for _, via in ipairs({ server, agent }) do
      local items = { [""] = "", ["a.b"] = 'x"\n\0é', big = ("x"):rep(60000) }
      local first = via:put("/v1/var/app/db?cas=0", { Items = items })
      test.equal({ first.Items, first.CreateIndex }, { items, first.ModifyIndex })
      test.equal(via:get("/v1/var/app/db"), first)
      test.equal(expect(409, via:http("PUT", "/v1/var/app/db?cas=0", ITEMS)), first)
      test.equal(expect(409, via:http("DELETE", "/v1/var/app/db?cas=1")), first)
      test.equal(expect(409, via:http("PUT", "/v1/var/absent?cas=1", ITEMS)).ModifyIndex, 0)

      local waiter =
        async.spawn(via.client.Variables.Read, { Path = "app/db", MinQueryIndex = first.ModifyIndex })
      local second = via:put("/v1/var/app/db?cas=" .. first.ModifyIndex, ITEMS)
      test.equal({ second.CreateIndex, second.CreateTime }, { first.CreateIndex, first.CreateTime })
      test.equal(waiter:join().Items, ITEMS.Items)

      via:put("/v1/namespace/prod", { Name = "prod" })
      via:put("/v1/var/app/db", { Namespace = "prod", Items = { k = "prod" } })
      via:put("/v1/var/other", ITEMS)
      test.equal(via:get("/v1/var/app/db?namespace=prod").Items, { k = "prod" })
      test.equal(paths(via:get("/v1/vars?namespace=*&prefix=app")), { "default app/db", "prod app/db" })
      local page = via:http("GET", "/v1/vars?namespace=*&per_page=2")
      assert(not page.body:find("Items"), page.body)
      test.equal(page.headers["x-nomad-nexttoken"], "prod.app/db")
      test.equal(paths(via:get("/v1/vars?namespace=*&next_token=prod.app/db")), { "prod app/db" })
      test.equal(server:put("/v1/search", { Prefix = "oth", Context = "vars" }).Matches.vars, { "other" })
      test.equal(
        server:put("/v1/search/fuzzy", { Text = "THE", Context = "vars" }).Matches.vars,
        { { ID = "other", Scope = { "default", "other" } } }
      )

      test.contains(via:http("DELETE", "/v1/namespace/prod").body, 'namespace "prod" has variables')
      expect(204, via:http("DELETE", "/v1/var/app/db?namespace=prod"))
      expect(200, via:http("DELETE", "/v1/namespace/prod"))
      expect(204, via:http("DELETE", "/v1/var/app/db?cas=" .. second.ModifyIndex))
      expect(204, via:http("DELETE", "/v1/var/app/db"))
      test.equal(expect(404, via:http("GET", "/v1/var/app/db")), "variable not found")

      local claim =
        { Lock = { ID = via:put("/v1/var/other?lock-acquire", { Lock = { TTL = "1m" } }).Lock.ID } }
      test.equal(via:put("/v1/var/other?lock-renew", claim).Lock.TTL, "1m0s")
      test.equal(via:put("/v1/var/other?lock-release", claim).Lock, nil)
      expect(204, via:http("DELETE", "/v1/var/other"))
    end
  end
)

test.case("bad writes are refused with their cause", function()
  local agent = cluster.server()
  for _, case in ipairs({
    { "a.b", ITEMS, "invalid path" },
    { ("a"):rep(129), ITEMS, "invalid path" },
    { "nomad", ITEMS, "reserved" },
    { "nomad/other", ITEMS, "nomad/jobs" },
    { "nomad/job-templates/a/b", ITEMS, "reserved" },
    { "a", "{}", "missing required Items" },
    { "a", { Items = { k = 1 } }, "Items" },
    { "a", { Items = { k = ("x"):rep(65536) } }, "64KiB" },
    { "a?namespace=*", ITEMS, "wildcard" },
    { "a?cas=x", ITEMS, "cas" },
    { "a", { Items = ITEMS.Items, Lock = { TTL = "15s" } }, "should not contain lock definition" },
    { "a?lock-acquire", { Lock = { TTL = "1s" } }, "between 10 seconds and 24 hours" },
    { "a?lock-acquire", { Lock = { LockDelay = -1 } }, "must be positive" },
    { "a?lock-acquire", { Lock = { TTL = "soon" } }, "invalid duration" },
    { "a?lock-acquire&cas=0", "{}", "CAS can't be used" },
    { "a?lock-acquire&lock-release", "{}", "lock" },
    { "a?lock-release", "{}", "missing lock information" },
  }) do
    test.contains(expect(400, agent:http("PUT", "/v1/var/" .. case[1], case[2])), case[3])
  end
  if cluster.subject == "drover" then -- Nomad stores it, in a namespace that nothing lists
    test.contains(expect(400, agent:http("PUT", "/v1/var/a?namespace=none", ITEMS)), "nonexistent namespace")
  end
  expect(404, agent:http("GET", "/v1/var/" .. ("a"):rep(2000)))
  expect(204, agent:http("DELETE", "/v1/var/" .. ("a"):rep(2000)))
  test.equal(agent:get("/v1/vars?namespace=*"), {})
end)

test.case("of writers that check the same index, one wins", function()
  local agent = cluster.server()
  agent:put("/v1/var/count", { Items = { n = "0" } })
  local function count_up()
    local done = 0
    while done < 10 do
      local seen = agent:get("/v1/var/count")
      local body = { Items = { n = tostring(math.tointeger(seen.Items.n) + 1) } }
      done = done
        + (agent:http("PUT", "/v1/var/count?cas=" .. seen.ModifyIndex, body).status == 200 and 1 or 0)
    end
  end
  async.all({ count_up, count_up, count_up, count_up, count_up })
  test.equal(agent:get("/v1/var/count").Items, { n = "50" })
end)

test.case("a lock keeps out all but its holder, also after a restart", function()
  local agent = cluster.server()
  agent:put("/v1/var/lead", ITEMS)
  local held = agent:put("/v1/var/lead?lock-acquire", "{}")
  test.equal({ held.Lock.TTL, held.Lock.LockDelay }, { "15s", "15s" })
  if cluster.subject == "drover" then -- Nomad drops the items, although its manual says otherwise
    test.equal(agent:get("/v1/var/lead").Items, ITEMS.Items)
  end
  agent:kill()
  agent:start():wait_leader()
  local mine, wrong = { ID = held.Lock.ID }, { ID = "wrong" }
  expect(409, agent:http("PUT", "/v1/var/lead?lock-acquire", "{}"))
  expect(409, agent:http("PUT", "/v1/var/lead", ITEMS))
  expect(409, agent:http("PUT", "/v1/var/lead", { Items = ITEMS.Items, Lock = wrong }))
  expect(409, agent:http("PUT", "/v1/var/lead?lock-renew", { Lock = wrong }))
  expect(409, agent:http("PUT", "/v1/var/lead?lock-release", { Lock = wrong }))
  expect(409, agent:http("DELETE", "/v1/var/lead"))
  expect(404, agent:http("PUT", "/v1/var/absent?lock-renew", { Lock = mine }))
  local written = agent:put("/v1/var/lead", { Items = { k = "new" }, Lock = mine })
  test.equal(written.Lock, held.Lock)
  test.equal(agent:put("/v1/var/lead?lock-renew", { Lock = mine }).ModifyIndex, written.ModifyIndex)
  agent:put("/v1/var/lead?lock-release", { Lock = mine })
  expect(409, agent:http("PUT", "/v1/var/lead?lock-renew", { Lock = mine }))
  test.equal(agent:get("/v1/var/lead").Items, { k = "new" })
end)

test.case("a token is shown no items, paths or locks beyond its rights", function()
  local agent = cluster.server({ acl = true })
  local token = agent:grant([[namespace "default" { variables {
    path "drop/*" { capabilities = ["write"] }
    path "app/*" { capabilities = ["read", "write"] }
  } }]])
  agent:put("/v1/namespace/prod", { Name = "prod" })
  for _, path in ipairs({ "drop/box", "app/db", "hidden/db" }) do
    agent:put("/v1/var/" .. path .. "?lock-acquire", ITEMS)
  end
  local seen = expect(200, agent:as(token, "GET", "/v1/var/app/db"))
  test.equal({ seen.Items, seen.Lock }, { ITEMS.Items })
  local listed = expect(200, agent:as(token, "GET", "/v1/vars?namespace=*"))
  test.equal({ paths(listed), listed[1].Lock }, { { "default app/db" } })
  local conflict = expect(409, agent:as(token, "PUT", "/v1/var/drop/box?cas=1", ITEMS))
  test.equal(conflict.Items, nil)
  expect(403, agent:as(token, "PUT", "/v1/var/app/new", { Namespace = "prod", Items = ITEMS.Items }))
  if cluster.subject == "drover" then -- Nomad gives away the lock's ID in a conflict
    test.equal(conflict.Lock, nil)
    local found = expect(200, agent:as(token, "PUT", "/v1/search/fuzzy", { Text = "db", Context = "all" }))
    test.equal(found.Matches.vars, { { ID = "app/db", Scope = { "default", "app/db" } } })
    test.equal(
      expect(200, agent:as(token, "PUT", "/v1/search", { Context = "vars" })).Matches.vars,
      { "app/db" }
    )
  end
end)

test.case("the commands put, get, list and purge", function()
  local agent = cluster.server()
  local function var(words, options)
    local args = { "var" }
    for word in words:gmatch("%S+") do
      args[#args + 1] = word
    end
    local result = agent:cli(args, options)
    return options and options.code and result.stderr or result.stdout
  end
  var("init")
  test.contains(var("init", { code = 1 }), "already exists")
  agent:write("value", 'two "lines"\n${x}\\')
  local first =
    json.decode(var("put /app/db/ @spec.nv.hcl key2= file=@value in=- at=\\@x", { stdin = "piped" }))
  test.equal(first.Items, { key1 = "value 1", file = 'two "lines"\n${x}\\', ["in"] = "piped", at = "@x" })
  test.equal(var("get -item=in app/db"), "piped")
  test.contains(var("get -item=none app/db", { code = 1 }), 'does not contain "none"')
  test.contains(var("get none", { code = 1 }), "Variable not found")
  test.equal(var("get -out=go-template -template {{.Items.at}} app/db"), "@x\n")
  test.contains(
    var("get -out=table app/db"),
    ("Check Index = %d\n\nItems\nat   = @x\n"):format(first.ModifyIndex)
  )

  local refusal = var("put app/db k=v", { code = 1 })
  test.contains(refusal, "Check-and-Set conflict")
  assert(not refusal:find("piped"), refusal)
  for _, kind in ipairs({ "hcl", "json" }) do
    agent:write("again." .. kind, var(("get -out=%s app/db"):format(kind)))
    local again = json.decode(var(("put @again.%s round=%s"):format(kind, kind)))
    test.equal(again.Items, tables.merge(first.Items, { round = kind }))
    test.contains(var(("put @again.%s"):format(kind), { code = 1 }), "Check-and-Set conflict")
  end
  test.contains(var("put -force -out=none app/db k=v"), 'Created variable "app/db"')
  var("put -", { stdin = json.encode({ Path = "app/web", Items = ITEMS.Items }) })

  test.equal(var("list -out=terse app"), "app/db\napp/web\n")
  assert(var("list -out=table"):find("^Namespace  Path     Last Updated\ndefault    app/db   %d"))
  test.equal(json.decode(var("list -per-page=1")).QueryMeta.NextToken, "default.app/web")
  test.contains(var("purge -check-index=1 app/db", { code = 1 }), "Check-and-Set conflict")
  test.equal(var("purge app/db"), 'Successfully purged variable "app/db"!\n')
  test.equal(paths(json.decode(var("list"))), { "default app/web" })
end)

test.case("var lock runs one command at a time, and ends one whose lock is lost", function()
  local agent = cluster.server()
  local function hold(name)
    local script = ("echo %s >> order; while [ ! -e %s.go ]; do sleep 0.05; done; echo done >> order"):format(
      name,
      name
    )
    return async.spawn(agent.cli, agent, { "var", "lock", "-backoff=50ms", "lead", script })
  end
  local first = hold("a")
  test.wait_for("the first holder", function()
    return agent:lines("order")[1]
  end)
  local second = hold("b")
  test.equal(agent:cli({ "var", "lock", "-early-return", "lead", "echo ran" }).stdout, "")
  agent:write("b.go", "")
  agent:write("a.go", "")
  first:join()
  second:join()
  test.equal(agent:lines("order"), { "a", "done", "b", "done" })
  test.contains(agent:cli({ "var", "lock", "lead", "exit 3" }, { code = 1 }).stderr, "exit status 3")
  test.equal(agent:get("/v1/var/lead").Lock, nil)

  local command = { cluster.DROVER, "var", "lock", "-address", agent.address, "-ttl=10s", "lead" }
  command[#command + 1] = "sleep 600 & echo $! > pid; wait"
  local loser = async.spawn(process.run, command, { cwd = agent.directory })
  local pid = test.wait_for("the command", function()
    return agent:lines("pid")[1]
  end)
  agent:put("/v1/var/lead?lock-release", { Lock = { ID = agent:get("/v1/var/lead").Lock.ID } })
  test.contains(loser:join().stderr, "the lock was lost")
  assert(not cluster.is_running(pid), "the command outlived its lock")
end)

return test.run()
