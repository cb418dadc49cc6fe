--- Sends metrics to StatsD, Statsite and DogStatsD servers, once in each `collection_interval`.
local async = require("async")
local duration = require("util.duration")
local net = require("net")
local socket = require("core.socket")
local tables = require("util.tables")
local telemetry = require("telemetry")
local logger = require("log").named("telemetry")

local statsd = {}

local DEFAULT_PORT, MOST_PACKET, PATIENCE = 8125, 1400, 5 * duration.SECOND

--- StatsD has no labels, so their values end the name: these first, as in Nomad, and the host's last.
local FIRST_LABELS = {
  "job",
  "task_group",
  "alloc_id",
  "task",
  "node_id",
  "datacenter",
  "node_class",
  "node_pool",
  "namespace",
  "node_status",
  "node_scheduling_eligibility",
}
local RANKS = { host = #FIRST_LABELS + 2 }
for rank, label in ipairs(FIRST_LABELS) do
  RANKS[label] = rank
end

---@param labels metrics.Labels
---@return string[]
local function in_order(labels)
  local names = tables.keys(labels)
  table.sort(names, function(a, b)
    local first, second = RANKS[a] or #FIRST_LABELS + 1, RANKS[b] or #FIRST_LABELS + 1
    return first < second or first == second and a < b
  end)
  return names
end

---@param text string
---@return string
local function plain(text)
  return (text:gsub("[%c :|@#,]", "_"))
end

---@alias statsd.Reading { series: telemetry.Series, text: string }

--- What has changed since the tallies in `sent`.
---@param all telemetry.Series[]
---@param sent table<string, telemetry.Tally>
---@return statsd.Reading[], table<string, telemetry.Tally> sent
local function news(all, sent)
  local readings, now_sent = {}, {}
  local function add(series, value, suffix)
    readings[#readings + 1] = { series = series, text = (":%.15g|%s"):format(value, suffix) }
  end
  for _, series in ipairs(all) do
    local key, ever = series.key, series.ever
    if series.kind == "gauge" or not (key and ever) then
      add(series, series.value, "g")
    else
      local before = sent[key] and sent[key].count <= ever.count and sent[key] or { count = 0, sum = 0 }
      local count = ever.count - before.count
      now_sent[key] = ever
      if series.kind == "counter" and count > 0 then
        add(series, ever.sum - before.sum, "c")
      end
      local values = telemetry.latest(series, count)
      for _, value in ipairs(values) do
        add(series, value, #values < count and ("ms|@%.6f"):format(#values / count) or "ms")
      end
    end
  end
  return readings, now_sent
end

---@param reading statsd.Reading
---@param tags string[]? DogStatsD's own; labels become tags too
---@return string
local function line_of(reading, tags)
  local series, parts = reading.series, tables.extend({}, tags)
  for _, label in ipairs(in_order(series.labels)) do
    parts[#parts + 1] = (tags and plain(label) .. ":" or ".") .. plain(series.labels[label])
  end
  if not tags then
    return plain(series.name) .. table.concat(parts) .. reading.text .. "\n"
  end
  return plain(series.name) .. reading.text .. (parts[1] and "|#" .. table.concat(parts, ",") or "") .. "\n"
end

---@param address string
---@param lines string[]
---@return string? problem
local function send_packets(address, lines)
  local host, port = net.split(address, DEFAULT_PORT)
  local ips, problem = net.resolve(assert(host))
  local ip, sender = ips and ips[1], nil
  if ip then
    sender, problem = socket.datagrams(ip:find(":") and "::" or "0.0.0.0", 0, function() end)
  end
  if not (ip and sender) then
    return problem
  end
  local _ <close> = async.defer(function()
    sender:close()
  end)
  local packet = ""
  for position, line in ipairs(lines) do
    packet = packet .. line
    if not lines[position + 1] or #packet + #lines[position + 1] > MOST_PACKET then
      problem, packet = select(2, sender:send_to(ip, port --[[@as integer]], packet)) or problem, ""
    end
  end
  return problem
end

---@param address string
---@param lines string[]
---@return string? problem
local function send_stream(address, lines)
  local host, port = net.split(address, DEFAULT_PORT)
  local connection, problem = net.dial(net.join(assert(host), port --[[@as integer]]))
  if not connection then
    return problem
  end
  local _ <close> = async.defer(function()
    connection:close()
  end)
  return select(2, connection:write(table.concat(lines))) or select(2, connection:drain(0))
end

--- The settings that name a server.
local SENDERS = { StatsdAddr = send_packets, DataDogAddr = send_packets, StatsiteAddr = send_stream }

--- Runs until it is cancelled.
---@param agent api.Agent
function statsd.run(agent)
  local settings, sent, problems = assert(agent.config).Telemetry, {}, {}
  while true do
    async.sleep(assert(duration.parse(settings.CollectionInterval)))
    local readings
    readings, sent = news(telemetry.read(agent), sent)
    for field, send in pairs(SENDERS) do
      if settings[field] ~= "" then
        local tags = field == "DataDogAddr" and (settings.DataDogTags or {}) or nil
        local lines = tables.map(readings, function(reading)
          return line_of(reading, tags)
        end)
        local problem = "it did not answer in time" ---@type string?
        async.timeout(PATIENCE, function()
          problem = send(settings[field], lines)
        end)
        if problem and problem ~= problems[field] then
          logger:warn("metrics were not sent", "address", settings[field], "error", problem)
        end
        problems[field] = problem
      end
    end
  end
end

return statsd
