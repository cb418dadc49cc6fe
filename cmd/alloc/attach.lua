--- Connects this terminal, or these pipes, to a command that runs inside a task.
local async = require("async")
local duration = require("util.duration")
local file = require("core.file")
local loop = require("core.loop")
local process = require("process")
local schema = require("schema")
local sys = require("core.sys")

local attach = {}

local KEEP_ALIVE = 10 * duration.SECOND
local ESCAPED = 130

attach.FLAGS = {
  { "i", "bool", "Pass on standard input.", default = true },
  { "t", "bool", "Give the command a terminal. By default it gets one if standard input is one." },
  {
    "e",
    "string",
    'After a new line, this and a dot end a terminal session; "none" for no such thing.',
    default = "~",
  },
}

--- Returns a filter that removes escapes from what is typed, and says when one ends the session.
---@param escape string
---@return fun(bytes: string): string, boolean
local function escape_filter(escape)
  local fresh_line, held, ended = true, false, false
  return function(bytes)
    local passed = bytes:gsub(".", function(byte)
      local out = held and (byte == escape and byte or escape .. byte) or byte
      ended, held = ended or held and byte == ".", not held and fresh_line and byte == escape
      fresh_line = byte == "\r" or byte == "\n"
      return (held or ended) and "" or out
    end)
    return passed, ended
  end
end

--- Returns only if the user escapes.
---@param say fun(input: table)
---@param input core.File?
---@param escape string?
local function send_input(say, input, escape)
  local reader, filter = input and process.reader(input), escape and escape_filter(escape)
  while reader do
    local bytes, ended = reader:read(), false
    if not bytes then
      break
    elseif filter then
      bytes, ended = filter(bytes)
    end
    say({ Stdin = { Data = bytes } })
    if ended then
      return
    end
  end
  say({ Stdin = { Close = true } })
  async.signal():wait()
end

---@param socket net.WebSocket
---@return integer? code, string? problem
local function show_output(socket)
  while true do
    local text, problem = socket:receive()
    local output = text and schema.type("ExecOutput"):from_json(text)
    if type(output) ~= "table" then
      return nil, problem or "the connection ended before the command did"
    elseif output.exited then
      return output.result and output.result.exit_code or 0
    end
    for _, name in ipairs({ "stdout", "stderr" }) do
      io[name]:write(output[name] and output[name].Data or "")
      io[name]:flush()
    end
  end
end

---@param socket net.WebSocket
---@param options table
---@param tty boolean
---@return integer? code, string? problem
local function converse(socket, options, tty)
  local function say(input)
    socket:send(schema.type("ExecInput"):to_json(input))
  end
  local input = options.i and assert(file.input()) or nil
  local saved = tty and input and input:set_mode()
  local _ <close> = async.defer(function()
    return saved and assert(input):set_mode(saved)
  end)
  local resized = async.signal()
  local _ <close> = loop.signal(sys.signals.SIGWINCH, function()
    resized:notify()
  end)
  local which, code, problem = async.race(function()
    return show_output(socket)
  end, function()
    while true do
      local size = saved and { assert(input):window() } or {}
      say({ TtySize = size[1] and { Height = size[1], Width = size[2] } })
      resized:wait(KEEP_ALIVE)
    end
  end, function()
    send_input(say, input, saved and options.e ~= "none" and options.e or nil)
  end)
  return which == 3 and ESCAPED or code, problem
end

---@param cli cmd.Session
---@param request table for Allocations.Exec
---@return integer status the command's own
function attach.to_task(cli, request)
  local options = cli.options
  if options.t and not options.i then
    cli:misuse("-i must be enabled if running with tty")
  elseif #options.e ~= 1 and options.e ~= "none" then
    cli:misuse("-e requires 'none' or a single character")
  end
  request.Tty = options.t or options.t == nil and options.i and sys.isatty(0) and sys.isatty(1)
  local socket <close> = cli:must("failed to exec into task", cli.client.Allocations.Exec(request))
  return (cli:must("failed to exec into task", converse(socket, options, request.Tty)))
end

return attach
