--- Snapshots that the leader takes on a schedule.
local cluster = require("tests.lib.cluster")
local events = require("tests.lib.events")
local files = require("util.files")
local fs = require("core.fs")
local servers = require("tests.lib.servers")
local tables = require("util.tables")
local test = require("tests.lib.test")

local EXAMPLE = assert(files.read("examples/config/snapshots.hcl"))

local function wait_status(agent, what, holds)
  return test.wait_for(what, function()
    local status = agent:get("/v1/operator/snapshot/schedule")
    return assert(holds(status), test.show(status)) and status
  end)
end

test.case(
  "a new leader keeps the schedule; old files go; a failure shows; and a snapshot restores",
  function()
    cluster.only_drover("Nomad's paid edition has a separate agent for this")
    local all = cluster.servers(3, { config = EXAMPLE })
    local leader = cluster.leader(all)
    local before = wait_status(leader, "the first snapshot", function(status)
      return status.Server == leader.name .. ".global" and status.Snapshots[1]
    end)
    test.equal(fs.stat(before.Snapshots[1].Path).mode & 511, tonumber("600", 8))
    leader:put("/v1/jobs", servers.idle_job("kept"))

    leader:kill()
    all = servers.without(all, leader)
    leader = cluster.leader(all)
    local after = wait_status(leader, "the new leader to take it up", function(status)
      return status.Server ~= before.Server
    end)
    test.equal(
      { after.Snapshots, after.NextAttempt },
      { before.Snapshots, before.NextAttempt },
      "none is due yet"
    )

    local function reload(...)
      for _, server in ipairs(all) do
        server:configure(EXAMPLE .. cluster.block("server", cluster.block("snapshots", ...)))
        server:signal("SIGHUP")
      end
    end
    local inbox, directory = events.stream(leader, { Topic = { "Snapshot" } }), test.directory()
    local OLD, FOREIGN = "drover-20200101T000000.000Z.snap", "other-20200101T000000.000Z.snap"
    for _, name in ipairs({ OLD, OLD .. ".tmp", FOREIGN }) do
      assert(fs.write(directory .. "/" .. name, ""))
    end
    reload('interval = "1s"', "retain = 2", ("path = %q"):format(directory))
    test.wait_for("three more", function()
      return #tables.filter(inbox:matching({ Type = "SnapshotSaved" }), function(event)
        return event.Payload.Schedule.Path == directory
      end) >= 3
    end)

    reload('interval = "1s"', "retain = 2", ("path = %q"):format(directory .. "/" .. FOREIGN .. "/inside"))
    inbox:wait({ Type = "SnapshotFailed" })
    local shown = leader:cli({ "operator", "snapshot", "status" }, { code = 2 }).stdout
    test.contains(shown, "not a directory")
    reload("enabled = false")
    local last = wait_status(leader, "the schedule to end", function(status)
      return not status.Enabled
    end)
    local expected = { [FOREIGN] = true }
    for _, saved in ipairs(last.Snapshots) do
      test.contains(shown, saved.Path)
      test.equal(fs.stat(saved.Path).size, saved.Size)
      expected[saved.Path:match("[^/]*$")] = true
    end
    test.equal({ #last.Snapshots, tables.set(fs.list(directory)) }, { 2, expected })

    leader:cli({ "job", "stop", "-purge", "-detach", "kept" })
    leader:cli({ "operator", "snapshot", "restore", last.Snapshots[1].Path })
    test.equal(leader:get("/v1/job/kept").ID, "kept")
  end
)

test.case("`operator snapshot agent` saves once or again and again, and refuses what it lacks", function()
  cluster.only_drover("the command is in Nomad's paid edition only")
  local agent = cluster.server({ acl = true })
  local function run(code, ...)
    local options = { code = code, program = cluster.DROVER, env = { NOMAD_TOKEN = "" } }
    local result = agent:cli({ "operator", "snapshot", "agent", ... }, options)
    return result.stdout .. result.stderr
  end
  local settings = cluster.block(
    "nomad",
    ("token = %q"):format(agent.token),
    ("address = %q"):format(agent.address)
  ) .. cluster.block("snapshot", 'interval = "50ms"', "retain = 2", 'prefix = "mine"') .. cluster.block(
    "local_storage",
    ('path = "%s/saved"'):format(agent.directory)
  )
  local path = agent:write("agent.hcl", settings .. "consul { enabled = false }")
  local first = run(0, "-interval", "0", path):match("written to (%S+/saved/mine%-%S+)")
  agent:cli({ "operator", "snapshot", "inspect", first }, { program = cluster.DROVER })

  local daemon = assert(require("process").spawn({ cluster.DROVER, "operator", "snapshot", "agent", path }, {
    stdout = { file = agent.directory .. "/out" },
    stderr = "stdout",
  }))
  test.wait_for("three more", function()
    return agent:lines("out")[3]
  end)
  test.contains(run(1, "-interval", "10ms"), "Permission denied")
  agent:kill()
  test.equal((daemon:wait()), 1)
  test.contains(table.remove(agent:lines("out")), "Giving up after 3 failures in a row")
  test.equal({ #fs.list(agent.directory .. "/saved"), fs.stat(first) == nil }, { 2, true })

  test.contains(run(1, "-aws-s3-bucket", "b"), "it saves to a directory only")
  test.contains(
    run(1, agent:write("s3.hcl", 'aws_storage { s3_bucket = "b" }')),
    "aws_storage is not supported"
  )
  test.contains(run(1, agent:write("lock.hcl", 'snapshot { lock_key = "k" }')), "it does not use Consul")
end)

return test.run()
