--- The small languages: filters, cron, regular expressions, versions, addresses and quantities.
local check = require("tests.fuzz.check")
local samples = require("tests.fuzz.samples")
local schema = require("schema")
local tables = require("util.tables")

local function given(seeds)
  return function()
    return tables.extend({}, seeds)
  end
end

local function round_trip(module, text)
  local value = require(module).parse(text)
  if value then
    local written = require(module).format(value)
    check.same(require(module).format(assert(require(module).parse(written))), written, module)
  end
  return value
end

local OPERANDS =
  { "version", "semver", "regexp", "set_contains", "set_contains_any", "=", "!=", "<", ">=", "is_set" }
local ZONES = { "UTC", "Europe/Berlin", "Australia/Lord_Howe" }
local MOMENT = 1774746000 * 1000000000 -- the clocks go forward in Berlin

local job

return {
  filter = {
    rounds = 1500,
    seeds = function()
      local spec = assert(require("jobspec").parse(samples.files("tests/jobs", "^service")[1]))
      job = schema.type("Job"):copy(require("jobspec.canonical")(spec))
      return {
        'Status == "running" and not ("dc1" in Datacenters or Priority != -5.0)',
        'Meta["a b"] is not empty or Name matches `^w.b$` and Update is nil',
        'TaskGroups.0.Tasks.0.Config.args.1 not contains "\\u00e9" or Stop == true',
      }
    end,
    run = function(text)
      local holds = check.result(require("api.filter").compile(text, "Job"))
      return holds and type(holds(job)) == "boolean"
    end,
  },

  cron = {
    rounds = 400,
    seeds = given({
      "*/5 9-17 * jan-jun mon#2",
      "0 30 2 L,15W * ? 2026-2099/4",
      "@daily",
      "0 0 29 2 5L",
      "1,2 22-2/3 LW * *",
    }),
    run = function(text)
      local fields = check.result(require("drover.cron").parse(text))
      local at =
        require("jobspec.timetable").next({ Spec = text, TimeZone = ZONES[#text % #ZONES + 1] }, MOMENT)
      assert(not at or at > MOMENT, "the next launch is in the past")
      return fields
    end,
  },

  --- The translation from Go's syntax to PCRE's. The lines are a pattern, a text and a replacement.
  regex = {
    rounds = 1500,
    seeds = given({
      "(?i)^(?P<n>[a-c\\d[:alpha:]]+?)\\b.{1,3}$\nabc déf\n<${n}$1$$>",
      "\\pL\\p{Greek}|[^\\x{41}\\]-]\\Q.*\\E(?s:\\z)\\101\\S*\naβ\n$0",
    }),
    run = function(input)
      local pattern, text, replacement = input:match("^([^\n]*)\n?([^\n]*)\n?(.*)$")
      local regex = check.result(require("core.regex").compile(pattern))
      if regex then
        check.result(regex:match(text))
        check.result(regex:replace(text:sub(1, 1000), replacement:sub(1, 1000)))
      end
      return regex
    end,
  },

  --- The lines are the two sides, which are compared in every way.
  constraint = {
    rounds = 1000,
    seeds = given({
      "1.2.3-rc.1+b\n>= 1.2.3-beta.2, < 2",
      "v1.2.5\n~> 1.2, != 1.2.4",
      "4096 MiB\n4.0 GiB",
      "a, b\nb,a",
      "-1.5e3\n10",
    }),
    run = function(input)
      local left, right = input:match("^([^\n]*)\n?(.*)$")
      local met
      for _, operand in ipairs(OPERANDS) do
        met = require("fuzz.native").compare(operand, left, right) and operand == "version" or met
      end
      return met
    end,
  },

  quantity = {
    rounds = 2000,
    seeds = given({
      "1h30m0.5s",
      "-2562047h47m16.854775807s",
      "1.5µs",
      "100 GB",
      "1.5KiB",
      "0-3,8, 10",
      "2024-02-29T10:00:00.5+01:30",
      "1.25e-3",
    }),
    run = function(text)
      check.result(require("util.duration").parse(text))
      local size = check.result(require("util.size").parse(text))
      assert(not size or math.type(size) == "integer" and size >= 0, "a size is negative, or not whole")
      check.result(require("util.ranges").parse(text))
      round_trip("hcl.number", text)
      local moment = check.result(require("hcl.timestamp").parse(text))
      return moment and require("hcl.timestamp").format(moment) or round_trip("util.duration", text)
    end,
  },

  address = {
    rounds = 1500,
    seeds = given({
      "10.0.0.0/8",
      "::ffff:1.2.3.4",
      "[fd00::1]:4647",
      "a=b%20c&a=+&token=x",
      "git::https://u:p@example.com:8443/a.git//sub?ref=v1&checksum=md5:00",
      "git@example.com:a/b.git",
      "s3::https://bucket.s3-eu-west-1.amazonaws.com/a.tar.gz?archive=false",
      "registry.example.com:5000/team/web:1.2@sha256:00ff",
      'provider=aws tag_key="a \\" b" tag_value=c',
    }),
    run = function(text)
      local url = require("net.url")
      check.same(url.unescape(url.escape(text)), text, "an escape")
      url.without_secrets(text)
      local query = check.result(url.parse_query(text))
      if query and not query[""] then
        check.same(url.parse_query(url.format_query(query):sub(2)), query, "a query")
      end
      check.result(require("net").split(text, 1))
      check.result(require("util.ip").parse_network(text))
      check.result(require("client.artifacts.source").parse(text))
      require("client.artifacts.source").redact(text)
      require("drivers.container.images").parse(text)
      check.result(require("join.providers").read(text))
      require("join.providers").redact(text)
      return round_trip("util.ip", text)
    end,
  },
}
