local evaluate = require("cmd.repl.evaluate")
local sys = require("core.sys")
local user = require("cmd.lib.user")

local SHOWN_DEPTH = 2

---@param value any
---@return string
local function show(value)
  local inspect = require("sdk.inspect")
  local fields = inspect.fields_of(value)
  return fields and inspect.columns(value, fields) or inspect.value(value, SHOWN_DEPTH)
end

--- Runs an entry, and prints what comes of it.
---@param cli cmd.Session
---@param text string
---@return boolean ok
local function respond(cli, text)
  local chunk, problem = evaluate.compile(text)
  local outcome = not chunk and { false, problem }
    or evaluate.run(function()
      local values = table.pack(assert(chunk)())
      if values[1] == nil and type(values[2]) == "string" then
        error(values[2], 0)
      elseif values.n > 0 then
        rawset(_G, "_", values[1])
      end
      local lines, is_meta = {}, type(values[2]) == "table" and rawget(values[2], "NextToken") == ""
      for position = 1, (is_meta or values[2] == nil and values.n == 2) and 1 or values.n do
        lines[position] = show(values[position])
      end
      return lines[1] and table.concat(lines, "\n")
    end)
  io.stdout:flush()
  if not outcome then
    cli:error("\nInterrupted")
  elseif not outcome[1] then
    cli:error(
      "%s",
      type(outcome[2]) == "string" and outcome[2] or require("sdk.inspect").value(outcome[2], 1)
    )
  elseif outcome[2] then
    cli:say(outcome[2])
  end
  return outcome ~= nil and outcome[1]
end

---@param text string
---@return boolean
local function is_complete(text)
  return not select(3, evaluate.compile(text))
end

--- With no terminal: no prompts and no history, and the status says whether any entry failed.
---@param cli cmd.Session
---@return integer
local function read_lines(cli)
  local text, status = "", 0
  repeat
    local line = io.stdin:read("L")
    text = text .. (line or "")
    if not line or is_complete(text) then
      text, status = "", respond(cli, text) and status or 1
    end
  until not line
  return status
end

---@param cli cmd.Session
local function converse(cli)
  local folder = not cli.options.no_history and user.directory("XDG_STATE_HOME", ".local/state")
  local history, problem = require("cmd.repl.history").open(folder and folder .. "/history" or nil)
  if problem then
    cli:warn("History will not be saved: %s", problem)
  end
  local editor = require("cmd.repl.editor").new(assert(require("core.file").input()), history, {
    is_complete = is_complete,
    write = function(bytes)
      cli:write(bytes)
    end,
    complete = function(text)
      return require("cmd.repl.complete")(text, _G)
    end,
  })
  evaluate.catch_interrupts()
  cli:say("drover %s, for %s. Type help() to start, and Ctrl-D to leave.", sys.version, cli.client.address)
  for text in editor.read, editor do
    respond(cli, text)
  end
end

return {
  summary = "Explore the cluster in Lua, line by line",
  help = [[
Reads Lua and prints its values, with the globals `client` and `drover` of a script. It runs on this
machine, and can do in the cluster only what your token can. Type help() for more.

Tab completes. Ctrl-C stops what is running, and Ctrl-D leaves.]],
  flags = { { "no-history", "bool", "Neither read nor save what was typed in other sessions." } },
  ---@param cli cmd.Session
  ---@return integer?
  run = function(_, _, cli)
    local _ = cli.client -- a bad address or certificate is told now
    user.enter(cli, "./")
    for _, name in ipairs({ "client", "drover" }) do
      rawset(_G, name, _G[name]) -- for completion to find
    end
    rawset(_G, "help", function(subject)
      cli:say(require("cmd.repl.help")(subject))
    end)
    if not (sys.isatty(0) and sys.isatty(1)) or os.getenv("TERM") == "dumb" then
      return read_lines(cli)
    end
    converse(cli)
  end,
}
