--- Moves and rolling restarts in the web interface.
local cluster = require("tests.lib.cluster")
local browser = require("tests.lib.browser")
local test = require("tests.lib.test")

local EXAMPLE = assert(require("util.files").read("examples/jobs/rolling-restart.nomad.hcl")):gsub(
  'timeout  = "1s"',
  'timeout = "10s"'
) -- or a slow check would fail the short deadline
local QUICK = 'min_healthy_time = "10ms"'

test.case("a rebalance is previewed, a drain overlaps, and a paused restart is resumed", function()
  cluster.only_drover()
  local agent = cluster.single()
  local function say(greeting)
    agent:put("/v1/var/nomad/jobs/greeter", { Items = { greeting = greeting, other = "item" } })
  end
  local function deploy(version, more)
    agent:run(
      (
        EXAMPLE:gsub("count = 3", "count = 2\n" .. cluster.block("migrate", QUICK))
          :gsub('min_healthy_time = "1s"', QUICK .. "\n" .. more)
      )
    )
    test.wait_for("the deployment", function()
      local deployment = agent:get("/v1/job/greeter/deployment")
      return deployment.JobVersion == version and deployment.Status == "successful"
    end)
  end
  say("Hello")
  deploy(0, "")
  local other, page = cluster.client(agent), browser.open(agent)

  page:visit("/ui/jobs/greeter@default/moves")
  page:wait_text("No moves")
  page:click("Rebalance")
  page:wait_text(other.name, "dialog")
  test.equal(agent:get("/v1/moves") or {}, {})
  page:click("Start the moves")
  page:wait_text("complete", "table")

  page:visit("/ui/moves")

  page:click("Free nodes")
  page:wait_text("worse spread", "dialog")

  page:visit("/ui/clients/" .. other.node_id)
  page:click("Drain")
  page:click("Start replacements first")
  page:click("Drain")
  test.wait_for("the drain's move", function()
    return agent:get("/v1/moves?node=" .. other.node_id)[1].Status == "complete"
  end)

  deploy(1, 'healthy_deadline = "6s"') -- which this deployment must meet too, on a busy machine
  say("")
  page:visit("/ui/jobs/greeter@default/restarts")
  page:wait_text("Waiting for its turn", "table")
  page:wait_text("unhealthy", "table")
  test.contains(agent:cli({ "job", "why", "greeter" }, { code = false }).stdout, "is paused, with 1 waiting")
  page:click("Resume")
  page:click("Resume")
  page:wait("the other copy's turn", "return !document.querySelector('table').innerText.includes('its turn')")
end, 120)

return test.run()
