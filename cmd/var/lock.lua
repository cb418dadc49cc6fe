local async = require("async")
local common = require("cmd.var.common")
local duration = require("util.duration")
local loop = require("core.loop")
local process = require("process")
local sys = require("core.sys")

local USUAL, RETRY_PAUSE = 15 * duration.SECOND, duration.SECOND

---@param cli cmd.Session
---@param text string
local function tell(cli, text)
  if cli.options.verbose then
    cli:warn(text)
  end
end

--- Waits until the lock is free, and takes it. Its ID is chosen here, so a try whose answer is lost can be repeated.
---@param cli cmd.Session
---@param variable table
---@return integer? asked when the successful try began; nil if -early-return applies
local function acquire(cli, variable)
  local options, failures = cli.options, 0
  tell(cli, "Attempting to acquire lock")
  while true do
    local asked = sys.steady()
    local held, problem, status = cli.client.Variables.Apply(common.request("lock-acquire", variable))
    if held then
      return asked
    elseif status == 409 and options.early_return then
      return tell(cli, "The lock is held by another")
    end
    failures = status == 409 and 0 or failures + 1
    if failures > 0 and status and status < 500 or failures > options.max_retry then
      cli:fail("Lock error: %s", problem)
    end
    async.sleep(options.backoff)
  end
end

--- Renews the lock until it is lost, which is at the latest one TTL after the last renewal was sent.
---@param cli cmd.Session
---@param claim table the variable, with only its lock's ID
---@param since integer
---@return string why
local function keep(cli, claim, since)
  local options, failures = cli.options, 0
  while true do
    local pause = failures == 0 and options.ttl // 3 or RETRY_PAUSE
    local asked
    local in_time, renewed, problem, status = async.timeout(
      math.max(since + options.ttl - sys.steady(), 0),
      function()
        async.sleep(pause)
        asked = sys.steady()
        return cli.client.Variables.RenewLock(common.request(nil, claim))
      end
    )
    failures, since = renewed and 0 or failures + 1, renewed and asked or since
    if not in_time or status and status < 500 or failures > options.max_retry then
      return problem or "it could not be renewed in time"
    end
  end
end

--- Runs the command in a group of its own, so that all of it can be ended if the lock is lost.
---@param cli cmd.Session
---@param command string[]
---@param claim table
---@param since integer
---@return string? problem
local function run_while_held(cli, command, claim, since)
  local grouped = not sys.isatty(0) -- a group of its own could not read the terminal
  local child <close>, problem = process.spawn(command, { inherit_stdin = true, session = grouped })
  if not child then
    return problem
  end
  local function signal(name)
    if grouped and child:alive() then
      require("core.worker").kill_group(child.pid, sys.signals[name])
    else
      child:signal(name)
    end
  end
  for _, name in ipairs({ "SIGINT", "SIGTERM", "SIGHUP" }) do
    assert(loop.signal(sys.signals[name], function()
      signal(name)
    end))
  end
  local which, outcome = async.race(function()
    return child:wait()
  end, function()
    return keep(cli, claim, since)
  end)
  if which == 1 then
    return outcome ~= 0 and ("the command ended with exit status %d"):format(outcome) or nil
  end
  signal("SIGTERM")
  async.timeout(math.min(cli.options.delay, USUAL) // 2, function()
    child:wait()
  end)
  signal("SIGKILL")
  return "the lock was lost: " .. outcome
end

---@type cmd.Command
return {
  summary = "Run a command while holding a variable's lock",
  usage = "<path|@file> [<@file>] <command>...",
  help = [[
Waits for the lock, runs the command while renewing it, and releases it. The variable is made if it does not
exist, and given the items of a specification if there is one. If the lock is lost, the command is sent SIGTERM,
and then SIGKILL. The exit status is 1 if it failed or the lock was lost.]],
  flags = {
    { "ttl", "duration", "How long the lock lasts without renewal.", default = USUAL },
    { "delay", "duration", "How long nobody can take it after it has run out.", default = USUAL },
    { "early-return", "bool", "Exit with 0 at once if another holds it." },
    { "max-retry", "uint", "How many failed requests in a row are tried again.", default = 5 },
    { "backoff", "duration", "The pause between tries to take it.", default = RETRY_PAUSE },
    { "shell", "bool", "Run the command with $SHELL, or else /bin/sh.", default = true },
    { "verbose", "bool", "Say what is done, on standard error." },
  },
  run = function(options, args, cli)
    local variable = common.take_variable(cli, args)
    if not args[1] then
      cli:misuse("The command to run is missing")
    elseif options.ttl <= 0 or options.delay <= 0 then
      cli:misuse("-ttl and -delay must be positive")
    end
    local id, shell = sys.uuid(), os.getenv("SHELL") or ""
    variable.Lock =
      { ID = id, TTL = duration.format(options.ttl), LockDelay = duration.format(options.delay) }
    local since = acquire(cli, variable)
    if not since then
      return 0
    end
    local line, claim = table.concat(args, " "), { Namespace = variable.Namespace, Path = variable.Path }
    claim.Lock = { ID = id, TTL = 0, LockDelay = 0 }
    tell(cli, "Variable locked, ready to execute: " .. line)
    local command = options.shell and { shell ~= "" and shell or "/bin/sh", "-c", line } or args
    local problem = run_while_held(cli, command, claim, since)
    tell(cli, "Releasing the lock")
    local _, released, failure = async.timeout(options.ttl, function()
      return cli.client.Variables.Apply(common.request("lock-release", claim))
    end)
    if problem or not released then
      cli:fail("Lock error: %s", problem or ("it could not be released: %s"):format(failure or "timed out"))
    end
  end,
}
