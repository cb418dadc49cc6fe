--- Runs what was typed, so that Ctrl-C ends it and not the REPL.
local async = require("async")
local file = require("core.file")
local interrupt = require("core.interrupt")
local process = require("process")

local evaluate = {}

local CHUNK = "=input"

--- An expression gives its value. A `local` at the start is dropped, since it would be gone by the next entry.
---@param text string
---@return function? chunk, string? problem, boolean? unfinished more lines could complete it
function evaluate.compile(text)
  local chunk, as_expression = load("return " .. text, CHUNK, "t")
  if chunk then
    return chunk
  end
  local global = text:gsub("^%s*local%s+(function%s)", "%1"):gsub("^%s*local%s+([%w_, ]+=)", "%1")
  local statements, problem = load(global, CHUNK, "t")
  return statements,
    problem,
    not statements and (problem .. "\n" .. as_expression .. "\n"):find("<eof>\n") ~= nil
end

---@type process.Reader?, core.File?
local alarms, alarm_writer

--- From now on, SIGINT stops an entry. drover's own code is not broken into, but stopped where it waits.
function evaluate.catch_interrupts()
  local reader, writer = file.pipe()
  alarms, alarm_writer = process.reader(assert(reader, writer)), writer --[[@as core.File]]
  local root = debug.getinfo(1, "S").source:match("^(.*)cmd/repl/")
  interrupt.catch(alarm_writer:fd(), { async.CANCELLED, root .. "lua/", root .. "cmd/" })
end

---@param chunk function
---@return table? outcome what `pcall` gives, packed; nothing if it was interrupted
function evaluate.run(chunk)
  interrupt.take()
  repeat
  until not (alarms and alarms.pipe:read(4096))
  local outcome
  local task = async.spawn(function()
    if alarms then
      interrupt.watch()
    end
    outcome = table.pack(pcall(chunk))
  end)
  local _ <close> = alarms
    and async.spawn(function()
      alarms:read()
      -- The entry may catch a cancellation, and wait again.
      while true do
        task:cancel()
        async.pause()
      end
    end)
  task:join()
  async.pause() -- tasks that it started end while the interrupt still stands
  return not interrupt.take() and outcome or nil
end

return evaluate
