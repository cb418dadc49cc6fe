--- A script's own thread. While one of its hooks waits, the next runs.
local async = require("async")
local journal = require("server.scripts.journal")
local json = require("json")
local results = require("scripting.results")
local schema = require("schema")
local scripts = require("server.scripts")
local state = require("server.state")
require("schema.job.spec")
require("schema.script")

local Any = schema.type("any")

---@type table<string, fun(server: server.Access, script: table, ...: any): any>
local TASKS = { hook = scripts.call_here }

---@param script table
---@param after integer
---@return events.Reader
local function reader_for(script, after)
  local wanted = assert(require("schema.event").parse_topics(script.Topics))
  local reader = require("server.events.reader").new(wanted, "*", after)
  function reader.visible(_, namespace)
    return state.scripts.covers(script, namespace)
  end
  return reader
end

---@param db server.Db
---@param script table
---@return boolean
local function is_current(db, script)
  return (state.scripts.named(db, script.Name) or {}).ModifyIndex == script.ModifyIndex
end

--- Gives `on_event` the next batch of events.
---@param server server.Access
---@param script table
---@param after integer
---@return { after: integer, more: boolean, count: integer, failed: boolean }
function TASKS.events(server, script, after)
  local reader = script.reader and script.reader.after == after and script.reader or reader_for(script, after)
  script.reader = nil -- a leader that is deposed and elected again may ask before this batch is done
  local batch = server:look(function(db)
    return reader:next(db)
  end)
  local failed = false
  if batch.gap then
    local text = ("the events from index %d to %d are lost"):format(batch.gap.From, batch.gap.To)
    journal.add(server, script, "on_event", text, "error")
  end
  for _, frame in ipairs(batch.frames) do
    for _, text in ipairs(frame.events) do
      local event = results.without_nulls(json.decode(text))
      if not server:look(is_current, script) then -- its next version takes over from this write
        return { after = math.max(after, frame.index - 1), more = true, count = batch.count, failed = false }
      -- Failing on the news of its own failure would never end.
      elseif event.Type ~= "ScriptFailed" or event.Key ~= script.Name then
        failed = scripts.call_here(server, script, "on_event", event, {}).failure ~= nil or failed
        async.pause()
      end
    end
  end
  script.reader = reader
  return { after = reader.after, more = batch.more, count = batch.count, failed = failed }
end

---@param settings_text string
return function(settings_text)
  local fields =
    { replica = assert(require("core.replica").current()), settings = json.decode(settings_text) }
  local server, script = setmetatable(fields, require("server.access")), nil
  local parent = assert(require("core.thread").parent)
  local function serve(request, version)
    local ok, value = async.try(TASKS[request.task], server, version, table.unpack(request.arguments))
    if not ok then
      require("log").named("server.scripts"):error("a task failed", "script", version.Name, "error", value)
    end
    local problem = not ok and "internal error: " .. value:match("[^\n]*") or nil
    parent:send(Any:pack({ id = request.id, value = ok and value or nil, problem = problem }))
  end
  async.await(function(wake)
    parent:listen(function(message)
      if not message or message == "" then
        return wake()
      end
      local request = assert(Any:unpack(message))
      if request.script then
        if script and script.sandbox then
          script.sandbox:close()
        end
        script = assert(schema.type("Script"):unpack(request.script))
      end
      async.spawn(serve, request, script)
    end)
  end)
end
