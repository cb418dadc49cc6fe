--- Reading one job over 32 connections, with wrk.
local Servers = require("tests.bench.servers")
local process = require("process")

local SECONDS, PATH = 5, "/v1/job/web"

return {
  figures = {
    { key = "rate", label = "Read: one job", unit = "1/s", target = 1.5, higher = true },
    { key = "cpu", label = "Read: CPU for each", unit = "us" },
  },
  run = function(subject, scale)
    local servers <close> = Servers.new(subject, 1)
    local agent = servers:start():leader()
    assert(agent:submit(Servers.job("web")))
    servers:wait_until_evaluated()
    local function read()
      return assert(assert(agent.client:open("GET", PATH)):read_all())
    end
    local body, cpu = read(), servers:cpu()
    assert(body:find('"ID":"web"', 1, true), body)
    local length = ("-d%ds"):format(math.ceil(SECONDS * scale))
    local command = { "wrk", "-t1", "-c32", "--timeout=60s", length, agent.client.address .. PATH }
    local report = assert(process.run(command)).stdout
    cpu = servers:cpu() - cpu
    local count, size, unit = report:match("(%d+) requests in %S+ ([%d.]+)(%a)B read")
    assert(count and not report:find("Non%-2xx") and not report:find("errors"), report)
    assert(size * 1024 ^ ("KMG"):find(unit) >= count * #body, "the replies were too short: " .. report)
    assert(read() == body, "the job has changed")
    return { rate = tonumber(report:match("Requests/sec:%s*([%d.]+)")), cpu = cpu * 1e6 / count }
  end,
}
