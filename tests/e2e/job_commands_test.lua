local cluster = require("tests.lib.cluster")
local json = require("json")
local tables = require("util.tables")
local test = require("tests.lib.test")

local block, group, job, task = cluster.block, cluster.group, cluster.job, cluster.task

local WEB = [[
variable "version" { default = "1" }
variable "canary" { default = 0 }
variable "script" { default = "exec sleep 600" }
job "web" {
  group "g" {
    update {
      min_healthy_time  = "50ms"
      healthy_deadline  = "20s"
      progress_deadline = "25s"
      canary            = var.canary
      auto_revert       = true
    }
    restart { attempts = 0 }
    task "t" {
      driver       = "raw_exec"
      kill_timeout = "1s"
      env { VERSION = var.version }
      config {
        command = "/bin/sh"
        args    = ["-c", var.script]
      }
    }
  }
}
]]
local TOO_BIG =
  job("big", 'type = "batch"', group("g", task("t", "true", block("resources", "memory = 900000"))))

--- Starts an agent, and returns it with a function that runs drover's CLI on words split at spaces.
local function start()
  local agent = cluster.dev()
  agent:write("web.hcl", WEB)
  agent:write("big.hcl", TOO_BIG)
  return agent,
    function(words, options)
      local args = {}
      for word in words:gmatch("%S+") do
        args[#args + 1] = word
      end
      local result = agent:cli(args, tables.merge({ program = cluster.DROVER }, options))
      return result.stdout, result.stderr, result.code
    end
end

test.case("a job is planned, run, updated, scaled, reverted, stopped and started", function()
  local agent, cli = start()
  test.contains(cli("plan web.hcl", { code = 1 }), '+ Task Group: "g" (1 create)')
  test.contains(cli("run -check-index 0 web.hcl"), "Status      = successful")
  test.contains(
    select(2, cli("run -check-index 0 web.hcl", { code = 1 })),
    "job already exists\nJob not updated"
  )
  test.contains(cli("plan web.hcl"), 'Task Group: "g" (1 ignore)')
  cli("run -detach web.hcl")
  test.equal(cli("inspect -t {{.Version}} web"), "0\n")

  local index =
    cli("plan -var version=2 web.hcl", { code = 1 }):match('run %-check%-index (%d+) %-var="version=2"')
  cli("run -var version=2 -check-index " .. index .. " web.hcl")
  test.contains(cli("job history -p web"), '+/- Env[VERSION]: "1" => "2"')
  local source, hint = cli("inspect -hcl -with-vars web")
  test.equal(source, WEB .. "\n")
  test.contains(hint, '-var="version=2"')

  cli("job scale web 2")
  agent:wait_allocs("web", "running", 2)
  cli("job revert web 0")
  test.equal(json.decode((cli("inspect web"))).Job.TaskGroups[1].Tasks[1].Env.VERSION, "1")
  test.contains(select(2, cli("start web", { code = 1 })), "has not been stopped")
  cli("stop web")
  test.contains(cli("status"), "(stopped)")
  cli("start web")
  agent:wait_allocs("web", "running", 1)
  test.equal(cli("inspect -hcl web"), WEB .. "\n")
  cli("stop -purge -detach web")
  test.equal(cli("status"), "No running jobs\n")
end)

test.case("canaries are paused, resumed, promoted and failed", function()
  local agent, cli = start()
  local function canary(version)
    agent:wait_eval(
      cli("run -detach -var canary=1 -var version=" .. version .. " web.hcl"):match("ID: (%S+)")
    )
    return test.wait_for("a healthy canary", function()
      local latest = agent:get("/v1/job/web/deployment")
      return latest.TaskGroups.g.HealthyAllocs == 1 and latest.ID:sub(1, 7)
    end)
  end
  cli("run web.hcl")
  local id = canary(2)
  cli("deployment pause " .. id)
  test.contains(cli("deployment status " .. id), "Status      = paused")
  cli("deployment resume -detach " .. id)
  test.contains(cli("job promote web"), "Status      = successful")
  id = canary(3)
  test.contains(cli("deployment fail -detach " .. id), "failed. Auto-reverted to job version 1.")
  local followed = cli("deployment status -monitor " .. id, { code = 1 })
  test.contains(followed, "Status      = failed")
  test.contains(followed, "Status      = successful")
end)

test.case("a failed deployment exits with 1, and a failed placement with 2", function()
  local _, cli = start()
  local failing = WEB:gsub('"20s"', '"1s"'):gsub('"25s"', '"1500ms"')
  test.contains(
    cli("run -var script=false -", { stdin = failing:gsub("50ms", "900ms"), code = 1 }),
    "Status      = failed"
  )
  test.contains(cli("run big.hcl", { code = 2 }), '* Dimension "memory" exhausted on 1 nodes')
  test.contains(cli("status big"), 'Placement Failure\nTask Group "g":')
end)

test.case("a prefix must name one job, and stopping by one needs a yes", function()
  local agent, cli = start()
  for _, name in ipairs({ "web", "web-api", "worker" }) do
    agent:run(job(name, group("g", "count = 0", task("t"))))
  end
  test.contains(select(2, cli("stop worker w", { code = 1 })), 'Prefix "w" matched multiple jobs')
  test.contains(cli("stop wor", { stdin = "n\n" }), "Cancelling job stop")
  cli("stop wor", { code = 1 })
  test.equal(agent:get("/v1/job/worker").Stop, false)
  cli("stop -detach wor web", { stdin = "y\n" })
  test.equal(cli("inspect -t {{range.}}{{.Stop}},{{end}}"), "true,false,true,\n")
end)

test.case("a job's text cannot drive the terminal", function()
  local agent, cli = start()
  agent:run(job("odd/é", 'name = "a\\u001b[2Jb\\nc"', group("g", "count = 0", task("t"))))
  test.contains(cli("job status odd"), "Name          = a\\x1b[2Jb\\nc\n")
  test.equal(cli("inspect odd"):find("\27"), nil)
end)

test.case("the parse route reads no files, and the validate route lists every error", function()
  local agent = start()
  local secret = agent:write("secret", "hidden")
  local response =
    agent:http("PUT", "/v1/jobs/parse", { JobHCL = job("a", ('name = file("%s")'):format(secret)) })
  test.equal({ response.status, response.body:find("hidden") }, { 400 })
  test.equal(
    agent:put("/v1/jobs/parse", { JobHCL = WEB, Variables = "canary = 2" }).TaskGroups[1].Update.Canary,
    2
  )
  test.equal(agent:http("PUT", "/v1/jobs/parse", { JobHCL = "" }).status, 400)
  test.equal(agent:http("PUT", "/v1/validate/job", "{}").status, 400)
  test.equal(#agent:put("/v1/validate/job", '{"Job":{}}').ValidationErrors, 3)
end)

test.case("the output is that of Nomad's CLI", function()
  local nomad = test.need("nomad")
  local agent, cli = start()
  cli("run web.hcl")
  cli("run -var version=2 web.hcl")
  local eval = cli("run big.hcl", { code = 2 }):match('evaluation "(%x+)"')
  agent:wait_allocs("web", "complete")
  local deployment = agent:get("/v1/job/web/deployment").ID
  local function output(words, program)
    local text, _, code = cli(words, { program = program, code = false })
    text = text:gsub("%w+ ago *", "ago"):gsub("\nTo submit the job.*", "")
    -- Nomad's CLI prints the keys of a task's configuration in any order.
    text = text:gsub('("command": "[^"]*"),(%s*)("args": %b[])', "%3,%2%1")
    return { text, code }
  end
  -- stylua: ignore
  for _, words in ipairs({
    "status", "job status -namespace=*", "status web", "job status -verbose web", "job status -short web",
    "job status big", "job status nope", "inspect web", "inspect -hcl web", "job allocs web", "job history -p web",
    "job history -json web", "job deployments web", "job deployments -latest -verbose web", "validate web.hcl",
    "plan -var canary=1 web.hcl", "plan big.hcl", "run -output web.hcl", "eval list", "eval status " .. eval,
    "eval status -verbose " .. eval, "deployment list", "deployment status " .. deployment, "server members",
  }) do
    -- A late evaluation can land between the two runs.
    test.wait_for(words, function()
      test.equal(output(words, cluster.DROVER), output(words, nomad), words)
      return true
    end, 5)
  end
end)

return test.run()
