--- Writing new variables with wrk, over 64 connections and over one, on one server and on three.
local Servers = require("tests.bench.servers")
local fs = require("core.fs")
local process = require("process")
local tables = require("util.tables")

local SECONDS, PAGE = 3, 10000

--- For wrk. Each variable's value is its path, and it prints those that were acknowledged.
local SCRIPT = [[
local count, threads = 0, {}
acknowledged = {}
function setup(thread) threads[1] = thread end
function init(args) prefix = args[1] end
function request()
  count = count + 1
  local path = prefix .. "/" .. count
  return wrk.format("PUT", "/v1/var/" .. path, nil, '{"Items":{"value":"' .. path .. '"}}')
end
function response(status, _, body)
  acknowledged[#acknowledged + 1] = status == 200 and body:match('"Path":"(.-)"') or nil
end
function done()
  io.write("acknowledged: ", table.concat(threads[1]:get("acknowledged"), " "), "\n")
end
]]

--- Returns writes a second, and microseconds of the servers' processor time for each.
local function load(servers, connections, seconds, paths)
  local leader, before = servers:leader(), #paths
  local script, cpu = leader.directory .. "/write.lua", servers:cpu()
  assert(fs.write(script, SCRIPT))
  local command =
    { "wrk", "-t1", "--timeout=60s", "-c" .. connections, ("-d%ds"):format(seconds), "-s", script }
  tables.extend(command, { leader.client.address, "--", "c" .. connections })
  local report, listed = assert(process.run(command)).stdout:match("^(.*)acknowledged:(.*)$")
  cpu = servers:cpu() - cpu
  assert(report and not report:find("Non%-2xx") and not report:find("errors"), report)
  for path in listed:gmatch("%S+") do
    paths[#paths + 1] = path
  end
  assert(#paths - before == tonumber(report:match("(%d+) requests in")), report)
  return tonumber(report:match("Requests/sec:%s*([%d.]+)")), cpu * 1e6 / (#paths - before)
end

local function verify(servers, paths)
  local variables, stored, token = servers:crash().client.Variables, {}, nil
  repeat
    local page, meta = assert(variables.List({ PerPage = PAGE, NextToken = token }))
    for _, variable in ipairs(page) do
      stored[variable.Path] = true
    end
    token = meta.NextToken
  until token == ""
  for position, path in ipairs(paths) do
    assert(stored[path], path .. " was acknowledged, and is lost")
    assert(position % 100 ~= 1 or assert(variables.Read({ Path = path })).Items.value == path, path)
  end
end

local function write(subject, count, seconds)
  local servers <close> = Servers.new(subject, count)
  local paths = {}
  local alone = load(servers:start(), 1, seconds, paths)
  local rate, cpu = load(servers, 64, seconds, paths)
  verify(servers, paths)
  return rate, cpu, alone
end

return {
  figures = {
    { key = "one", label = "Write: one server", unit = "1/s", target = 3, higher = true },
    { key = "one_cpu", label = "Write: its CPU for each", unit = "us" },
    {
      key = "one_alone",
      label = "Write: the same, one connection",
      unit = "1/s",
      target = 1.2,
      higher = true,
    },
    { key = "three", label = "Write: three servers", unit = "1/s", target = 3, higher = true },
    { key = "three_cpu", label = "Write: their CPU for each", unit = "us" },
    {
      key = "three_alone",
      label = "Write: the same, one connection",
      unit = "1/s",
      target = 1.2,
      higher = true,
    },
  },
  run = function(subject, scale)
    local figures, seconds = {}, math.ceil(SECONDS * scale)
    figures.one, figures.one_cpu, figures.one_alone = write(subject, 1, seconds)
    figures.three, figures.three_cpu, figures.three_alone = write(subject, 3, seconds)
    return figures
  end,
}
