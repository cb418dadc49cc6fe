-- The pages for queues, dependencies and `job why`, in a browser.
local browser = require("tests.lib.browser")
local cluster = require("tests.lib.cluster")
local test = require("tests.lib.test")

local block, group, task = cluster.block, cluster.group, cluster.task
local BATCH = 'type = "batch"'

test.case("a queue is made and resumed, and a job says what it waits for and why it fails", function()
  cluster.only_drover("Nomad has none of these pages")
  local agent = cluster.dev()
  local page = browser.open(agent)
  page:visit("/ui/queues")
  page:click("New queue")
  page:fill("Name", "line")
  page:click("Create")
  page:click("Pause")
  page:wait_text("paused")
  agent:run(cluster.job("turn", BATCH, 'queue { name = "line" }', group("g", task("t"))))
  page:click("turn")
  page:wait_text("Waiting at position 1 in queue")
  page:click("line")
  page:click("Resume")
  page:wait_text("1 of 1")
  test.contains(page:refusal("Delete"), "It still has jobs.")

  local once = block("restart", "attempts = 0") .. "\n" .. block("reschedule", "attempts = 0")
  agent:run(cluster.job("next", BATCH, 'dependency "crash" {}', group("g", task("t"))))
  page:visit("/ui/jobs/next@default")
  page:wait_text('job "crash" does not exist')
  agent:run(cluster.job("crash", BATCH, group("g", once, task("t", "echo '<b>no table</b>' >&2; exit 3"))))
  page:wait_text('job "crash" has failed')
  page:visit("/ui/jobs/crash@default/why")
  page:wait_text("<b>no table</b>")

  agent:run(cluster.job("large", group("g", task("t", nil, block("resources", "cpu = 5000", "memory = 32")))))
  page:visit("/ui/jobs/large@default/why?node=" .. agent:get("/v1/node/" .. agent.node_id).Name)
  page:wait_text("no room: cpu")
  page:wait_text("MHz of cpu short")
  page:wait_text("does not fit")
end)

return test.run()
