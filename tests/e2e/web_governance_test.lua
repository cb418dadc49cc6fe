--- The pages for quotas and snapshots, and what others show of health, DNS and the audit log.
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local test = require("tests.lib.test")

local browser = require("tests.lib.browser")

local block = cluster.block

test.case("a quota is raised and made; snapshots, health and the agent's own services are shown", function()
  cluster.only_drover()
  local config = "audit { enabled = true }\n"
    .. files.read("examples/config/dns.hcl")
    .. files.read("examples/config/snapshots.hcl")
  local agent = cluster.single({ acl = true, config = config })
  agent:cli({ "quota", "apply", "-" }, { stdin = files.read("examples/quotas/team.hcl") })
  agent:cli({ "namespace", "apply", "-quota", "team", "default" })
  local check = block("check", 'type = "tcp"', 'interval = "1s"', 'timeout = "1s"')
  local service = block("service", 'name = "web"', 'provider = "nomad"', 'port = "http"', check)
  local network = block("network", block('port "http"'))
  agent:run(cluster.job("web", cluster.group("g", "count = 5", network, service, cluster.task("t"))))
  local page = browser.open(agent)

  page:visit("/ui/quotas")
  page:wait_text("128 MiB of 128 MiB")
  page:click("team")
  page:wait_text("Device nvidia/gpu")
  test.equal(page:refusal("Delete"), "A namespace has it.")
  page:click("Edit")
  page:fill("Memory (MiB)", "200")
  page:click("Save")
  page:wait_text("160 MiB of 200 MiB")
  local limit = agent:get("/v1/quota/team").Limits[1].RegionLimit
  test.equal({ limit.Cores, limit.Devices[1].Count, limit.Storage.HostVolumesMB }, { -1, 1, 10240 })

  page:visit("/ui/quotas")
  page:click("New quota")
  page:fill("Name", "second")
  page:fill("Description", "<b>text</b>")
  page:click("Save")
  page:click("second")
  page:wait_text("<b>text</b>")
  page:wait_text("In global")

  page:visit("/ui/jobs/web@default/services")
  page:wait_text("failure")
  page:visit("/ui/snapshots")
  page:wait_text("/server/backups/drover-")
  page:visit("/ui/servers")
  page:wait_text("/audit/audit.log, enforced")
  page:wait_text("NAME.service.drover on 127.0.0.1:4653")

  page:use_token((agent:grant('namespace "default" { policy = "read" }')))
  page:visit("/ui/quotas/team")
  page:wait_text("160 MiB of 200 MiB")
  test.contains(page:refusal("Edit"), "quota")
end)

return test.run()
