--- What one client holds for 2,000 idle tasks. Nomad would need tens of gigabytes, so it is not run.
local files = require("util.files")
local measure = require("tests.bench.measure")
local sys = require("core.sys")
local tasks = require("tests.bench.tasks")

local TASKS, BATCH = 2000, 250

local ROOM = [[
client {
  cpu_total_compute = 10000000
  memory_total_mb   = 10000000
  disk_total_mb     = 10000000
  gc_max_allocs     = 100000
}
]]

--- Of the whole machine, so it includes what the tasks' own processes cost the kernel.
local function kernel_memory()
  local text, sum = assert(files.read("/proc/meminfo")), 0
  for _, name in ipairs({ "SUnreclaim", "KernelStack", "PageTables", "Percpu" }) do
    sum = sum + tonumber(text:match(name .. ":%s*(%d+)")) / 1024
  end
  return sum
end

return {
  alone = true,
  figures = {
    { key = "seconds", label = "Idle tasks: until all run", unit = "s" },
    { key = "pss", label = "Idle tasks: agent and shims, PSS", unit = "MiB", at_most = 572 },
    { key = "kernel", label = "Idle tasks: growth of the kernel", unit = "MiB" },
  },
  run = function(subject, scale)
    local agent <close> = subject:agent("both")
    assert(require("core.fs").write(agent.directory .. "/room.hcl", ROOM))
    require("util.tables").extend(agent.args, { "-config", agent.directory .. "/room.hcl" })
    agent:start():wait_until_ready()
    local jobs, kernel, began = {}, kernel_memory(), sys.steady()
    for number = 1, math.ceil(TASKS * scale / BATCH) do
      jobs[number] = tasks.job(agent, "idle-" .. number, "service", BATCH)
      assert(agent:submit(jobs[number].body))
      jobs[number]:wait_until_started()
    end
    local seconds = measure.ms_since(began) / 1000
    for _, job in ipairs(jobs) do
      job:verify()
    end
    return { seconds = seconds, pss = measure.idle_memory(agent).pss, kernel = kernel_memory() - kernel }
  end,
}
