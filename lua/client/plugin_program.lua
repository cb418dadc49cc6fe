--- Runs a plugin that is a program, and prints a JSON object.
local async = require("async")
local duration = require("util.duration")
local json = require("json")
local process = require("process")
local logger = require("log").named("client.plugins")

local MOST_OUTPUT, MOST_LOGGED, MOST_MESSAGE = 1 << 20, 16 << 10, 1024

--- How long its output may stay open after it has ended, as when it leaves a daemon behind.
local LINGER = 200 * duration.MILLISECOND

---@class client.PluginCall
---@field env table<string, string> all of its environment
---@field patience integer after which its process group is killed
---@field secret boolean? what it prints is never logged or repeated, but for its own `error`
---@field mute boolean? it need not print anything

---@param text string
---@return string
local function last_line(text)
  return (text:sub(-MOST_MESSAGE):gsub("%s+$", ""):match("[^\n]*$"):gsub("[%c\128-\255]", "?"))
end

---@param child process.Child
---@param output table<string, string>
---@return integer? code nil if it prints too much
local function collect(child, output)
  local function read(name)
    return function()
      for piece in child[name].read, child[name] do
        output[name] = (name == "stderr" and output[name]:sub(-MOST_LOGGED) or output[name]) .. piece
        if #output[name] > MOST_OUTPUT then
          return
        end
      end
      child:wait()
    end
  end
  local complaints <close> = async.spawn(read("stderr"))
  async.race(read("stdout"), function()
    child:wait()
    async.sleep(LINGER)
  end)
  async.timeout(LINGER, function()
    complaints:join()
  end)
  return #output.stdout <= MOST_OUTPUT and child.code or nil
end

---@param args string[]
---@param call client.PluginCall
---@return table? reply, string? problem
return function(args, call)
  local child <close>, failure = process.spawn(
    args,
    { env = call.env, clear_env = true, stdout = "pipe", stderr = "pipe", session = true }
  )
  if not child then
    return nil, failure
  end
  local _ <close> = async.defer(function()
    child.stdout.pipe:close()
    child.stderr.pipe:close()
    if child:alive() then
      require("core.worker").kill_group(child.pid)
    end
  end)
  local output = { stdout = "", stderr = "" }
  local in_time, code = async.timeout(call.patience, function()
    return collect(child, output)
  end)
  if not call.secret then
    local stdout, stderr = output.stdout:sub(-MOST_LOGGED), output.stderr:sub(-MOST_LOGGED)
    logger:debug("a plugin has run", "command", table.concat(args, " "), "stdout", stdout, "stderr", stderr)
  end
  local reply = json.decode(output.stdout)
  reply = type(reply) == "table" and reply ~= json.null and reply or nil
  local function quoting(name)
    local line = not call.secret and last_line(output[name]) or ""
    return line ~= "" and (" (its %s ends: %s)"):format(name, line) or ""
  end
  local problem = not in_time and "it took more than " .. duration.format(call.patience)
    or not code and "it printed more than 1 MiB"
    or reply and type(reply.error) == "string" and reply.error ~= "" and reply.error:sub(1, MOST_MESSAGE)
    or code ~= 0 and ("exit status %d"):format(code) .. quoting("stderr")
    or not (reply or call.mute) and "it did not print a JSON object" .. quoting("stdout")
    or nil
  return not problem and (reply or {}) or nil, problem
end
