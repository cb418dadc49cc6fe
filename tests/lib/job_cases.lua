--- Small jobs, good and bad. Each is `{ place, text, error }`: the text goes into that block of a valid job.
local cases = {}

local CHECK = 'type = "tcp"\ninterval = "5s"\ntimeout = "1s"'
local PORT = 'network {\nport "p" {}\n}\n'
local SECOND_TASK = 'task "u" {\ndriver = "raw_exec"\n%s\n}'

-- stylua: ignore
cases.list = {
  { "job", "" },
  { "job", 'type = "sysbatch"' },
  { "job", 'id = "with/slash.and:más"' },
  { "job", 'id = "a b"', 'job ID "a b" contains a space' },
  { "job", 'type = "cron"', 'type must be "service", "batch", "system" or "sysbatch", not "cron"' },
  { "job", "priority = 101", "priority must be between 1 and 100" },
  { "job", 'datacenters = [""]', "empty string" },
  { "job", 'periodic { crons = ["@daily"] }', "periodic" },
  { "job", 'type = "batch"\nperiodic { crons = ["*/5 9-17 * jan-jun mon#2"] }' },
  { "job", 'type = "batch"\nperiodic { crons = ["61 * * * *"] }', "minute" },
  { "job", 'type = "batch"\nperiodic {\ncrons = ["@daily"]\ntime_zone = "Mars/Base"\n}', "Mars/Base" },
  { "job", 'type = "batch"\nparameterized {\nmeta_required = ["a"]\nmeta_optional = ["a"]\n}', '"a"' },
  { "job", 'type = "batch"\nupdate { canary = 1 }', "a batch job cannot have an update block" },
  { "job", 'type = "system"\nspread { attribute = "${node.class}" }', "a system job runs on every node" },
  { "job", 'type = "system"\nreschedule { attempts = 1 }', "a system job cannot have a reschedule block" },
  { "job", 'group "g" {\n' .. SECOND_TASK:format("") .. "\n}", "duplicate group name" },
  { "job", 'group "empty" {}', 'group "empty": missing task' },
  { "job", 'constraint {\nattribute = "${meta.a}"\nregexp = "("\n}', "invalid regular expression" },
  { "job", 'constraint {\nattribute = "${meta.a}"\nversion = "~> 1.2, != 1.2.5-rc1"\n}' },
  { "job", 'constraint {\nattribute = "${meta.a}"\nsemver = "~> 1.2"\n}', "not a valid semver range" },
  { "job", 'constraint {\nattribute = "${node.colour}"\nvalue = "red"\n}', "unsupported attribute" },
  { "job", 'constraint {\ndistinct_property = "${meta.a}"\nvalue = "0"\n}', "a count of 1 or more" },
  { "job", 'spread {\nattribute = "a"\ntarget "x" { percent = 60 }\ntarget "y" { percent = 60 }\n}', "120%" },
  { "group", "count = 0" },
  { "group", "count = -1", 'group "g": count must be at least 0, not -1' },
  { "group", "count = 50001", "job_max_count" },
  { "group", "scaling {\nmin = 2\nmax = 1\n}", "max must be at least 2" },
  { "group", "count = 5\nscaling { max = 4 }", "max must be at least 5" },
  { "group", "update { auto_promote = true }", "auto_promote needs a canary" },
  { "group", 'update { min_healthy_time = "6m" }', "must be less than healthy_deadline" },
  { "group", 'update { healthy_deadline = "11m" }', "must be less than progress_deadline" },
  { "group", 'restart {\nattempts = 9\ndelay = "1m"\ninterval = "5m"\n}', "do not fit" },
  { "group", "reschedule { attempts = 2 }", "set unlimited = false" },
  { "group", "reschedule {\nattempts = 0\nunlimited = false\n}" },
  { "group", 'disconnect {\nlost_after = "1h"\nstop_on_client_after = "1h"\n}', "not both" },
  { "group", 'network {\nport "a" { static = 80 }\nport "b" { static = 80 }\n}', "already taken" },
  { "group", 'network {\nport "a" {}\nport "a" {}\n}', "duplicate port label" },
  { "group", 'volume "v" { type = "host" }', "source" },
  { "group", 'volume "v" {\ntype = "csi"\nsource = "v"\n}', "access_mode" },
  { "group", SECOND_TASK:format("") },
  { "group", (SECOND_TASK:format(""):gsub('"u"', '"t"')), "duplicate task name" },
  { "group", (SECOND_TASK:format(""):gsub('"u"', '"alloc"')), 'cannot be named "alloc"' },
  { "group", SECOND_TASK:format("leader = true") .. "\n" .. SECOND_TASK:format("leader = true"):gsub('"u"', '"v"'), "only one task" },
  { "group", PORT .. 'service {\nprovider = "nomad"\nport = "p"\ncheck {\n' .. CHECK .. "\n}\n}" },
  { "group", PORT .. 'service { name = "not valid!" }', "name" },
  { "group", 'service {\nname = "a"\ncheck {\n' .. CHECK .. "\n}\n}", "port" },
  { "group", 'service { provider = "nomad" }\nservice { name = "b" }', "provider" },
  { "task", "constraint { distinct_hosts = true }", "distinct_hosts belongs in the job or in a group" },
  { "task", "resources { memory = 9 }", 'group "g" > task "t" > resources: memory must be at least 10' },
  { "task", "resources {\ncpu = 100\ncores = 1\n}", "not both" },
  { "task", "resources { memory_max = 200 }", "memory_max must be at least 300" },
  { "task", "logs { max_files = 30 }", "ephemeral_disk" },
  { "task", 'kill_timeout = "11m"', "longer than the group's progress_deadline" },
  { "task", 'lifecycle { hook = "later" }', "hook must be" },
  { "task", 'volume_mount {\nvolume = "v"\ndestination = "/v"\n}', 'the group has no volume "v"' },
  { "task", 'template {\ndata = "x"\ndestination = "../alloc/x"\n}' },
  { "task", 'template {\ndata = "x"\ndestination = "../../x"\n}', "escapes the allocation directory" },
  { "task", ('template {\ndata = "x"\ndestination = "x"\n}\n'):rep(2), "destination" },
  { "task", 'artifact {\nsource = "https://example.com/x"\noptions { checksum = "md5:00" }\n}', "checksum" },
  { "task", 'service {\nname = "a"\nport = "nope"\n}', "nope" },
}

--- The whole file of a case.
function cases.source(case)
  local parts = { job = "", group = "", task = "" }
  parts[case[1]] = case[2]
  local outline = 'job "case" {\n$job\ngroup "g" {\n$group\ntask "t" {\ndriver = "raw_exec"\n$task\n}\n}\n}\n'
  return (outline:gsub("%$(%a+)", parts))
end

return cases
