local admission = require("jobspec.admission")
local canonical = require("jobspec.canonical")
local cases = require("tests.lib.job_cases")
local files = require("util.files")
local jobspec = require("jobspec")
local json = require("json")
local schema = require("schema")
local tables = require("util.tables")
local test = require("tests.lib.test")
local variants = require("tests.lib.job_variants")

local SECOND = 1000000000

local function admit(place, text, settings)
  return admission.run(canonical(assert(jobspec.parse(cases.source({ place, text })))), settings)
end

test.case("every job in the corpus reads as Nomad reads it", function()
  local folder, count = test.need("shared") .. "/corpus/jobs/", 0
  for _, name in ipairs(require("core.fs").list(folder)) do
    local stem = name:match("^(.*)%.nomad%.hcl$")
    if stem then
      local spec =
        assert(jobspec.parse(files.read(folder .. name), { filename = folder .. name, allow_files = true }))
      local want = json.decode(files.read(folder .. stem .. ".json")).Job
      test.equal(json.decode(schema.type("JobSpec"):to_json(spec)), want, name)
      count = count + 1
    end
  end
  test.equal(count, 150)
end)

test.case("CRLF, a BOM, tabs and no final newline change nothing", function()
  local source = files.read("tests/jobs/service.nomad.hcl")
  local odd = "\u{feff}" .. source:gsub("\n$", ""):gsub("\n  ", "\n\t"):gsub("\n", "\r\n")
  test.equal(jobspec.parse(odd), jobspec.parse(source))
end)

test.case("a job in the API's JSON may be bare or wrapped", function()
  local from_json = require("jobspec.from_json")
  test.equal(from_json('\u{feff}{"Job": {"ID": "é", "Priority": 0}}'), { ID = "é", Priority = 0 })
  test.equal(from_json('{"ID": "a"}'), { ID = "a" })
  test.fails("UTF-16", from_json("\xff\xfe{\0"))
  test.fails("Priority", from_json('{"Priority": "high"}'))
  test.fails("object", from_json("[]"))
end)

test.case("an explicit zero overrides what a task would inherit", function()
  local text =
    'restart {\nattempts = 5\ndelay = "1s"\n}\ntask "u" {\ndriver = "raw_exec"\nrestart { attempts = 0 }\n}'
  local own, inherited = table.unpack(admit("group", text).TaskGroups[1].Tasks)
  test.equal({ own.RestartPolicy.Attempts, own.RestartPolicy.Delay }, { 0, SECOND })
  test.equal(inherited.RestartPolicy.Attempts, 5)
end)

test.case("the servers' settings decide the priority and the count", function()
  test.equal(admit("job", "", { default_priority = 70 }).Priority, 70)
  test.equal(admit("job", "priority = 150", { max_priority = 200 }).Priority, 150)
  test.equal(admit("group", "count = 11", { max_count = 10 }), nil)
end)

test.case("features imply constraints, once", function()
  local job = admit("task", 'kill_signal = "SIGTERM"')
  local want = { { LTarget = "${attr.os.signals}", Operand = "set_contains", RTarget = "SIGTERM" } }
  test.equal(job.TaskGroups[1].Constraints, want)
  test.equal(admission.run(job).TaskGroups[1].Constraints, want)
end)

test.case("good jobs pass, and bad ones are told why", function()
  for _, case in ipairs(cases.list) do
    local job, remarks = admit(case[1], case[2])
    test.equal(job ~= nil, not case[3], case[2] .. " (" .. table.concat(remarks, "; ") .. ")")
    test.contains(table.concat(remarks, "\n"), case[3] or "")
  end
end)

test.case("every error is reported at once", function()
  local source =
    'job "a b" {\npriority = 200\ngroup "g" {\ncount = -1\ntask "t" {\nresources { cpu = 0 }\n}\n}\n}'
  local verdict = admission.verdict(canonical(jobspec.parse(source)))
  test.equal(verdict.ValidationErrors, {
    'job ID "a b" contains a space',
    "priority must be between 1 and 100, not 200",
    'group "g": count must be at least 0, not -1',
    'group "g" > task "t": missing task driver',
    'group "g" > task "t" > resources: cpu must be at least 1, not 0',
  })
  test.contains(verdict.Error, "5 errors occurred:\n\t* job ID")
end)

test.case("a feature that has no effect is named in a warning", function()
  test.equal(
    select(2, admit("group", 'spread { attribute = "${node.class}" }\nnetwork {\nport "p" {}\n}')),
    {}
  )
  local _, warnings = admit("task", 'resources {\ncores = 1\nnuma { affinity = "require" }\n}')
  test.equal(warnings, { "not supported by this version of drover: resources numa" })
end)

test.case("no change to one field makes admission raise", function()
  local Spec = schema.type("JobSpec")
  for name in ("service batch system mesh gateway licensed"):gmatch("%a+") do
    local spec = variants.load(name)
    variants.each(spec, function(what)
      local ok, problem = pcall(admission.verdict, canonical(tables.deep_copy(spec)))
      assert(ok, ("%s: %s"):format(what, problem))
    end)
  end
  for _, text in ipairs({
    "{}",
    '{"TaskGroups":[null,{"Tasks":[null],"Volumes":{"a":null},"Networks":[null]}]}',
  }) do
    test.contains(admission.verdict(canonical(Spec:from_json(text, "sparse"))).Error, "missing job ID")
  end
end)

test.case("the API's parser works apart, and can read no file", function()
  local function parse(source, variables)
    local method, ctx = require("api").find("Job.Parse"), { size = #source }
    local reply, problem =
      require("api.dispatch").run(method, { JobHCL = source, Variables = variables }, ctx)
    return reply and schema.type("JobSpec"):unpack(reply[1], "sparse"), problem
  end
  local source = 'variable "n" {}\njob "a" {\npriority = var.n\n}'
  require("async").all({
    function()
      test.equal(parse(source, "n = 0"), { ID = "a", Name = "a", Priority = 0 })
    end,
    function()
      test.fails("file", parse('job "a" {\nname = file("LICENSE")\n}', ""))
    end,
  })
end)

test.case("the reference in docs/ is current", function()
  local names = {}
  for _, features in pairs(require("policies.validate.unsupported").features) do
    for _, feature in ipairs(features) do
      names[feature[1]] = true
    end
  end
  local introduction = [[
Every block and setting of a job file. This page is generated from the schemas in `lua/schema/job`.
[Jobs](jobs.md) says how a job is checked and updated, and [HCL](hcl.md) describes the language.

A job that uses one of these is stored with a warning, because this version of drover does not carry it out.
If its tasks depend on the feature, the job is not placed, or the node fails them with an event that names it.

- ]] .. table.concat(tables.keys(names), "\n- ")
  local page = { title = "Job reference", introduction = introduction, record = "JobFile" }
  require("tests.lib.generated")("docs/job-reference.md", require("schema.reference").render(page))
end)

return test.run()
