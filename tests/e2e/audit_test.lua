--- The audit log.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local process = require("process")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")

local PAID = "the audit log is in Nomad's paid edition only"

local ASK_TASK_API = [[cd "$NOMAD_SECRETS_DIR"; for token in "" "$NOMAD_TOKEN"; do
  curl -s --noproxy '*' --unix-socket api.sock -H "X-Nomad-Token: $token" http://localhost/v1/services
done]]

--- The payloads of a log's entries whose endpoint starts with a text.
local function entries(path, start)
  local found = {}
  for line in (files.read(path) or ""):gmatch("([^\n]*)\n") do
    local payload = assert(json.decode(line)).payload
    found[#found + 1] = payload.request.endpoint:sub(1, #start) == start and payload or nil
  end
  return found
end

local function log_of(agent)
  return agent.data_dir .. "/audit/audit.log"
end

test.case("each agent records who asked it what, with no secret, across a change of leader", function()
  cluster.only_drover(PAID)
  local options = { acl = true, config = files.read("examples/config/audit.hcl") }
  local all = cluster.servers(3, options)
  local client, leader = cluster.client(all, options), cluster.leader(all)
  local follower = servers.without(all, leader)[1]
  local secret, token = leader:grant('namespace "default" { policy = "read" }')
  test.wait_for("the token to reach the follower", function()
    return follower:get(("/v1/acl/token/%s?stale"):format(token.AccessorID))
  end)

  local agent_text = 'a "b" \\ \255 %s <c>'
  follower:http(
    "GET",
    "/v1/jobs?prefix=web",
    nil,
    { ["X-Nomad-Token"] = secret, ["User-Agent"] = agent_text }
  )
  local received, complete = table.unpack(entries(log_of(follower), "/v1/jobs?prefix=web"))
  test.equal({ received.stage, received.type, received.version }, { "OperationReceived", "audit", 1 })
  test.equal(received.auth, {
    accessor_id = token.AccessorID,
    name = "",
    policies = token.Policies,
    create_time = follower:get("/v1/acl/token/" .. token.AccessorID).CreateTime,
  })
  test.equal(received.request.request_meta.user_agent, agent_text:gsub("\255", "\u{FFFD}") .. "")
  test.equal(received.request.node_meta.ip, follower.ip .. ":4646")
  test.equal(
    complete,
    tables.merge(received, { stage = "OperationComplete", response = { status_code = 200 } })
  )
  test.equal(entries(log_of(leader), "/v1/jobs?prefix=web"), {}, "only the agent that was asked records it")
  test.equal(entries(log_of(follower), "/v1/status/"), {}, "the filter")
  test.equal(fs.stat(log_of(follower)).mode & 511, tonumber("600", 8))

  leader:kill()
  cluster.leader(all)
  local body = servers.idle_job("a")
  body.SecretID, body.Job.Namespace = secret, "other"
  test.wait_for("a refusal", function()
    return client:http("PUT", "/v1/job/a", body, { ["X-Nomad-Token"] = secret }).status == 403
  end)
  complete = table.remove(entries(log_of(client), "/v1/job/a"))
  test.equal({
    complete.auth.accessor_id,
    complete.request.operation,
    complete.request.namespace.id,
    complete.response,
  }, { token.AccessorID, "PUT", "other", { status_code = 403, error = "Permission denied" } })
  assert(
    follower.link:request(
      "PUT",
      "/v1/job/b",
      {},
      json.encode(tables.merge(servers.idle_job("b"), { SecretID = secret }))
    )
  )
  test.equal(
    entries(log_of(follower), "/v1/job/b")[1].auth.accessor_id,
    token.AccessorID,
    "a token in the body"
  )
  follower:as("", "GET", "/v1/nodes?who")
  test.equal(entries(log_of(follower), "/v1/nodes?who")[2].auth.accessor_id, "anonymous")

  follower:put("/v1/var/db", { Items = { password = "hunter2" } })
  follower:http("PUT", "/v1/var/db", '{"Items": "hunter2"}')
  test.contains(
    follower:http("PUT", "/v1/jobs/parse", { JobHCL = 'job "a" { a = "hunter2" b }' }).body,
    "hunter2"
  )
  follower:as(secret, "GET", ("/v1/nowhere/%s?x-nomad-token=hunter2"):format(secret))
  complete = entries(log_of(follower), "/v1/nowhere")[2]
  test.equal(complete.request.endpoint, "/v1/nowhere/hidden?x-nomad-token=hidden")
  test.equal(complete.response.status_code, 404)
  for _, agent in ipairs({ leader, follower, client }) do
    for _, hidden in ipairs({ secret, agent.ROOT, "hunter2" }) do
      assert(not files.read(log_of(agent)):find(hidden, 1, true), agent.name .. " logged " .. hidden)
    end
  end
end)

test.case(
  "a reload starts it; it rotates; and a full disk refuses requests only if it is enforced",
  function()
    cluster.only_drover(PAID)
    local agent, disk = cluster.dev(), test.directory()
    test.equal(process.run({ "mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", disk }).code, 0)
    test.cleanup(function()
      process.run({ "umount", "--lazy", disk })
    end)
    local function reload(name, ...)
      local path = ("%s/%s.log"):format(disk, name)
      local sink = cluster.block('sink "s"', ("path = %q"):format(path), ...)
      agent:configure(cluster.block("audit", "enabled = true", sink))
      agent:signal("SIGHUP")
      test.wait_for("the new log", function()
        return fs.stat(path) and agent:http("GET", "/v1/agent/self").body:find(path, 1, true)
      end)
      return path
    end

    reload("small", "rotate_bytes = 1000", "rotate_max_files = 2", 'mode = "0640"')
    for _ = 1, 10 do
      agent:get("/v1/jobs")
    end
    test.equal(#fs.list(disk), 3)
    for _, name in ipairs(fs.list(disk)) do
      assert(name == "small.log" or name:find("^small%-%d+%.log$"), name)
      test.equal(fs.stat(disk .. "/" .. name).mode & 511, tonumber("640", 8))
    end

    local path = reload("strict")
    agent:run(
      cluster.job("j", cluster.group("g", cluster.task("t", nil, cluster.block("identity", "env = true"))))
    )
    local alloc = agent:wait_allocs("j", "running")[1].ID
    agent:cli({ "alloc", "exec", "-i=false", "-t=false", alloc, "sh", "-c", ASK_TASK_API })
    local asked = entries(path, "/v1/services")
    test.equal({ #asked, asked[2].response.status_code, asked[2].auth }, { 4, 401 })
    test.equal(
      asked[4].auth.workload,
      { namespace = "default", job_id = "j", allocation_id = alloc, task = "t" }
    )
    test.equal(asked[4].request.request_meta.remote_address, "@")
    local exec = test.wait_for("the end of the session", function()
      return entries(path, ("/v1/client/allocation/%s/exec"):format(alloc))[2]
    end)
    test.equal({ exec.response.status_code, exec.auth }, { 101 })
    agent:cli({ "operator", "snapshot", "save", "backup" })
    test.equal(entries(path, "/v1/operator/snapshot")[2].response.status_code, 200, "a stream")

    local function fill()
      assert(not fs.write(disk .. "/filler", ("x"):rep(512 * 1024)))
    end
    fill()
    test.wait_for("the log's last page to be full", function()
      return agent:http("GET", "/v1/jobs").body:find("the request was refused", 1, true)
    end)
    local response = agent:http("PUT", "/v1/jobs", servers.idle_job("refused"))
    test.equal(response.status, 500)
    test.contains(response.body, "audit log: No space left on device")
    os.remove(disk .. "/filler")
    test.equal(agent:http("GET", "/v1/job/refused").status, 404)
    local last = files.read(path):match("([^\n]*)\n$")
    test.equal(json.decode(last).payload.response.status_code, 404)

    reload("lax", 'delivery_guarantee = "best-effort"')
    fill()
    for _ = 1, 100 do
      agent:get("/v1/jobs")
    end
    -- Once for each outage, on each loop that served a request in it.
    local complaints = select(2, agent:log():gsub("cannot write to the audit log", ""))
    assert(complaints >= 2 and complaints < 20, complaints)
  end
)

return test.run()
