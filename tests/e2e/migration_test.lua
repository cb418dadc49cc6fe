--- Ephemeral disks that move between nodes.
local cluster = require("tests.lib.cluster")
local crypto = require("core.crypto")
local json = require("json")
local test = require("tests.lib.test")

local block, job, group, task = cluster.block, cluster.job, cluster.group, cluster.task

local SCRIPT = [[
long=local/$(printf 'é%080d/%080d' 0 0)
if [ ! -e local/story ]; then
  mkdir -p $long local/empty; echo deep >$long/f; ln -s story local/link
  seq 100000 >../alloc/data/numbers; echo secret >secrets/kept; chmod 640 $long/f; chown 1:2 $long/f
fi
echo run >>local/story
{ cat local/link $long/f; stat -c %a $long/f; stat -c %u:%g $long/f; ls -d local/empty; ls secrets | grep -c kept
  seq 100000 | cmp - ../alloc/data/numbers && echo same; } | xargs >>$DIR/seen
exec sleep 600
]]

local function submit(server)
  local disk, update = block("ephemeral_disk", "migrate = true"), block("update", 'min_healthy_time = "10ms"')
  server:run(job("j", group("g", disk, update, task("t", SCRIPT))))
end

local function seen(server, count)
  return test.wait_for("run " .. count, function()
    return server:lines("seen")[count]
  end)
end

--- Has the allocation replaced on the other node.
local function move(server, from, to)
  server:cli({ "node", "eligibility", "-disable", from.node_id })
  server:cli({ "node", "eligibility", "-enable", to.node_id })
  local alloc = server:wait_allocs("j", "running")[1]
  test.equal(alloc.NodeID, from.node_id)
  server:cli({ "alloc", "stop", "-detach", alloc.ID })
  return alloc
end

local function there_and_back(server, other_program)
  test.need("root")
  local first = cluster.client(server)
  submit(server)
  test.equal(seen(server, 1), "run deep 640 1:2 local/empty 1 same")
  local second = cluster.client(server, { program = other_program })
  local old = move(server, first, second)
  test.equal(seen(server, 2), "run run deep 640 1:2 local/empty 0 same")
  test.wait_for("the old allocation to be over", function()
    return server:allocs("j", "running")[1].NodeID == second.node_id
  end)
  move(server, second, first)
  test.equal(seen(server, 3), "run run run deep 640 1:2 local/empty 0 same")
  return first, old
end

test.case("a disk follows its allocation to another node and back", function()
  local first, old = there_and_back(cluster.server())
  if cluster.subject == "drover" then
    local route = ("/v1/client/allocation/%s/snapshot"):format(old.ID)
    test.equal(first:http("GET", route, nil, { ["X-Nomad-Token"] = "guess" }).status, 403)
  end
end)

test.case("a disk moves to and from a Nomad client, with the tokens of a Nomad server", function()
  cluster.only_drover()
  there_and_back(cluster.server({ program = "nomad" }), "nomad")
end)

test.case("when the old node cannot be reached, the task starts afresh and is told why", function()
  cluster.only_drover()
  test.need("root")
  local server = cluster.server()
  local first = cluster.client(server, { config = 'advertise { http = "127.0.0.1:9" }' })
  submit(server)
  seen(server, 1)
  local second = cluster.client(server)
  move(server, first, second)
  test.equal(seen(server, 2), "run deep 640 1:2 local/empty 1 same")
  test.wait_for("the event", function()
    return json.encode(server:allocs("j")[2].TaskStates):find('could not be migrated: [^"]*refused')
  end)
end)

test.case("BLAKE2b gives the digests of its specification", function()
  local blake2b = require("util.blake2b")
  test.equal(crypto.hex(blake2b("abc", "")):sub(1, 32), "ba80a53f981c4d0d6a2797b69f12f6e9")
  test.equal(crypto.hex(blake2b("", "")):sub(1, 32), "786a02f742015903c6c6fd852552d272")
end)

return test.run()
