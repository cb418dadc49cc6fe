--- `job run -output`, which reads a job and needs no agent: on the corpus, on large jobs, and past limits.
local async = require("async")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local measure = require("tests.bench.measure")
local process = require("process")
local sys = require("core.sys")

local CORPUS, MB = "../shared/corpus/jobs/", 1000000

local GROUP = [[
  group "g%d" {
    count = 2
    task "t" {
      driver = "docker"
      config {
        image = "registry.example/team/service:1.2.3"
        args  = ["--listen", "0.0.0.0:8080", "--name", "${NOMAD_ALLOC_NAME}"]
      }
      template {
        destination = "local/service.conf"
        data        = <<EOT
]] .. ("upstream {{ .Address }}:{{ .Port }} weight=1 max_fails=3 fail_timeout=10s;\n"):rep(8) .. "EOT\n}\n}\n}\n"

local function in_job(value)
  return 'job "j" {\nmeta = {\nk = length(' .. value .. ")\n}\n}\n"
end

local function past_limits()
  return {
    in_job("[" .. ("12345678, "):rep(MB + 9) .. "]"),
    in_job(("1+"):rep(5 * MB) .. "1"),
    in_job("[" .. ("1234567890123, "):rep(MB // 2) .. ("["):rep(200) .. ("]"):rep(201)),
    in_job("setproduct(range(1000), range(1000), range(1000))"),
    in_job("[for a in range(1000) : [for b in range(1000) : [for c in range(1000) : a]]]"),
  }
end

return {
  figures = {
    { key = "corpus", label = "Parse: a file of the corpus", unit = "ms", target = 1 },
    { key = "small", label = "Parse: a job of 1 MB", unit = "ms" },
    { key = "large", label = "Parse: a job of 10 MB", unit = "ms" },
    { key = "refusal", label = "Parse: the slowest refusal past a limit", unit = "ms", at_most = 1000 },
  },
  run = function(subject, scale)
    local directory = assert(files.temporary_directory("drover-parse-"))
    local _ <close> = async.defer(function()
      files.remove_tree(directory)
    end)
    local function read(path, ...)
      local command, began = { ... }, sys.steady()
      table.move({ subject.program, "job", "run", "-output", path }, 1, 5, #command + 1, command)
      local result = assert(process.run(command))
      return measure.ms_since(began), result
    end
    local function written(text)
      assert(files.replace(directory .. "/job.hcl", text))
      return directory .. "/job.hcl"
    end
    local function job_of(bytes)
      local groups = {}
      for number = 1, math.ceil(bytes * scale / #GROUP) do
        groups[number] = GROUP:format(number)
      end
      local ms, result = read(written('job "j" {\n' .. table.concat(groups) .. "}\n"))
      assert(result.code == 0 and #json.decode(result.stdout).Job.TaskGroups == #groups, result.stderr)
      return ms
    end

    local figures = { corpus = 0, small = job_of(MB), large = job_of(10 * MB) }
    local names = require("util.tables").filter(assert(fs.list(CORPUS)), function(name)
      return name:find("%.hcl$")
    end)
    for _, name in ipairs(names) do
      local ms, result = read(CORPUS .. name)
      assert(result.code == 0 and json.decode(result.stdout).Job.ID, name .. ": " .. result.stderr)
      figures.corpus = figures.corpus + ms / #names
    end
    -- Nomad has no such limits, and would take all the memory that there is.
    for _, text in ipairs(subject.name == "drover" and past_limits() or {}) do
      local ms, result = read(written(text), "prlimit", "--data=" .. 200 * MB)
      assert(result.stderr:find("Limit exceeded"), result.stderr)
      figures.refusal = math.max(figures.refusal or 0, ms)
    end
    return figures
  end,
}
