local async = require("async")
local duration = require("util.duration")
local json = require("json")

local RETRY_PAUSE = duration.SECOND

--- Three heartbeats.
local LONGEST_SILENCE = 30 * duration.SECOND

--- How far the stream has been printed. A write's events can span several lines, so a new connection
--- starts at the last index again, and passes over those of its events that were printed.
---@alias cmd.StreamPlace { index: integer?, printed: integer, to_skip: integer }

---@param cli cmd.Session
---@param event table
local function show(cli, event)
  if (cli.options.t or "") ~= "" then
    cli:formatted(nil, event)
  elseif cli.options.json then
    cli:write_text(json.encode(event) .. "\n")
  else
    local namespace = event.Namespace ~= "" and event.Namespace or "-"
    cli:say("%-8d %-11s %-29s %-9s %s", event.Index, event.Topic, event.Type, namespace, event.Key)
  end
end

---@param cli cmd.Session
---@param line string
---@param place cmd.StreamPlace
local function take(cli, line, place)
  local frame = json.decode(line)
  if type(frame) ~= "table" then
    return cli:fail("Error reading events: the agent sent %q", line:sub(1, 200))
  elseif frame.Error then
    cli:fail("The event stream has ended: %s", frame.Error)
  elseif frame.Gap then
    cli:warn("The events from index %d to %d are no longer kept", frame.Gap.From, frame.Gap.To)
  end
  local reached = frame.Gap and frame.Gap.To or frame.Reached
  if reached and reached >= (place.index or 0) then
    place.index, place.printed, place.to_skip = reached + 1, 0, 0
  end
  for _, event in ipairs(json.is_array(frame.Events) and frame.Events or {}) do
    if event.Index ~= place.index then
      place.index, place.printed, place.to_skip = event.Index, 0, 0
    end
    if place.to_skip > 0 then
      place.to_skip = place.to_skip - 1
    else
      place.printed = place.printed + 1
      show(cli, event)
    end
  end
end

--- Returns when the connection ends, or falls silent.
---@param cli cmd.Session
---@param response net.Response
---@param place cmd.StreamPlace
local function follow(cli, response, place)
  local pending = {}
  place.to_skip = place.printed
  while true do
    local _, piece = async.timeout(LONGEST_SILENCE, function()
      return response:read()
    end)
    if not piece then
      return
    end
    for part, ending in piece:gmatch("([^\n]*)(\n?)") do
      pending[#pending + 1] = part
      if ending ~= "" then
        take(cli, table.concat(pending), place)
        pending = {}
      end
    end
  end
end

--- An agent takes any name, as Nomad does, and then has nothing to say.
---@param cli cmd.Session
---@param wanted string[]?
local function warn_of_unknown(cli, wanted)
  for _, topic in ipairs(wanted or {}) do
    local name, known = topic:match("^[^:]*"), require("server.events.topics").by_name
    if name ~= "*" and not known[name] then
      cli:warn("There is no topic %q.%s", name, require("hcl.diagnostic").suggest(name, known))
    end
  end
end

---@type cmd.Command
return {
  summary = "Follow the cluster's events",
  help = [[Prints a line for each event: its index, topic, type, namespace and key. It starts with the
latest few, and runs until it is interrupted.

If the connection is lost, it connects again and carries on from where it was.]],
  -- stylua: ignore
  flags = {
    { "topic", "list", "Follow this topic, or with TOPIC:KEY one key of it. Else all.", value = "topic" },
    { "index", "uint", "Start at this index.", value = "index" },
    { "json", "bool", "Print each event whole, as one line of JSON." },
    "t",
  },
  run = function(options, _, cli)
    local place, opened = { index = options.index, printed = 0, to_skip = 0 }, false
    warn_of_unknown(cli, options.topic)
    while true do
      local request = { Topic = options.topic, Index = place.index, Positions = true }
      local response <close>, problem, status = cli.client.Event.Stream(request)
      if response then
        opened = true
        follow(cli, response, place)
        cli:warn("The connection was lost; connecting again")
      elseif not opened or status and status < 500 then
        cli:fail("Error following events: %s", problem)
      end
      async.sleep(RETRY_PAUSE)
    end
  end,
}
