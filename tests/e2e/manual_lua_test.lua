--- The commands of the manual's pages about Lua: cluster scripts, profiles and the SDK.
local Reader = require("tests.lib.reader")
local async = require("async")
local cluster = require("tests.lib.cluster")
local files = require("util.files")
local json = require("json")
local manual = require("tests.lib.manual")
local servers = require("tests.lib.servers")
local test = require("tests.lib.test")

local OWNERLESS = cluster.job("web", cluster.task("t"))

--- Gives a reader the script and the cases that docs/scripting.md shows.
local function write_script(page, name)
  page:write(name .. ".lua", manual.example("docs/scripting.md", "Cluster scripts", "lua"))
  page:write(name .. "_test.lua", manual.example("docs/scripting.md", "Testing", "lua"))
  page:write("web.nomad.hcl", OWNERLESS)
end

test.case("a script is tested, tried, enforced, rolled back and profiled", function()
  cluster.only_drover()
  local server = cluster.server()
  local function submit(code)
    local result = server:cli({ "job", "run", "-detach", "-" }, { stdin = OWNERLESS, code = code })
    return result.stdout .. result.stderr
  end

  local page = Reader.open("docs/scripting.md", "Cluster scripts", server)
  write_script(page, "require-owner")
  test.contains(page:run("script test"), "refuses a job with no owner")
  page:run("-warn-only")
  local logs = page:start("script logs")
  test.contains(submit(0), "meta.owner is missing")
  logs:expect("meta.owner is missing")
  logs:stop()
  page:run("script apply")
  test.contains(submit(1), "meta.owner is missing")
  page:run("script rollback")
  submit(0)

  page = Reader.open("docs/profiling.md", "Profiling", server)
  local _ <close> = async.spawn(function()
    while true do
      server.client.Job.Validate(servers.idle_job("busy"))
    end
  end)
  test.contains(page:run("-server-id", { ["30s"] = "1s" }), "Function, with what it calls")
  local in_script = page:run("-script", { [" -script"] = " -duration 1s -script" })
  assert(in_script:find("^0 samples") or in_script:find("require-owner:", 1, true), in_script)
  page:run("-folded", { [" -folded"] = " -duration 1s -folded" })
  assert(assert(files.read(page.directory .. "/stacks.txt")):find(";[^\n]* %d+\n"))
  write_script(page, "owner")
  assert(page:run("script test"):find("1 passed, 0 failed\n\n%d+ samples"))
end)

test.case("programs use the SDK, and an editor gets its types", function()
  cluster.only_drover()
  local server = cluster.server()
  server:put("/v1/namespace", { Name = "shop" })
  server:put("/v1/jobs", servers.idle_job("web"))
  server:put("/v1/jobs?namespace=shop", servers.idle_job("till"))

  local page = Reader.open("docs/sdk.md", "Scripts and the SDK", server)
  page:write("report.lua", "#!/usr/bin/env drover\nprint(client.Job.List()[1].ID, ...)\n")
  assert(page:run("lua -e"):find("^web\t%l+\n$"))
  test.equal(page:run("-namespace"), "till\tfirst\tsecond\n")
  test.equal(page:run("./report.lua"), "web\tfirst\tsecond\n")

  page = Reader.open("docs/sdk.md", "Types for an editor")
  page:run("drover types")
  page:run(".luarc.json")
  local library = json.decode(assert(files.read(page.directory .. "/.luarc.json")))["workspace.library"][1]
  test.contains(page:shell(("cat %s/*.lua"):format(library)), "---@class drover.Script")
end)

return test.run()
