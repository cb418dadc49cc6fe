--- Finds servers, for servers and clients alike. An entry of `retry_join` or `start_join` is a host with
--- or without a port, an address template, `exec=COMMAND`, or `provider=CLOUD KEY=VALUE...`.
local async = require("async")
local duration = require("util.duration")
local net = require("net")
local tables = require("util.tables")
local logger = require("log").named("join")

local join = {}

local DEFAULT_INTERVAL, FIRST_PAUSE = 30 * duration.SECOND, 100 * duration.MILLISECOND
local LOOKUP_TIMEOUT = 30 * duration.SECOND

---@param text string
---@return string[]
local function words_of(text)
  local words = {}
  for word in text:gmatch("%S+") do
    words[#words + 1] = word
  end
  return words
end

---@param command string
---@return string[]? hosts, string? problem
local function from_program(command)
  local args = words_of(command)
  -- Only a pipeline gets a shell, so that other commands need no quoting.
  local result, problem =
    require("process").run(tables.set(args)["|"] and { "/bin/sh", "-c", command } or args)
  if not result then
    return nil, problem
  elseif result.code ~= 0 then
    return nil,
      ("%s exited with %d: %s"):format(args[1], result.code, result.stderr:sub(1, 500):match("[^\n]*"))
  end
  return words_of(result.stdout)
end

---@param entry string
---@return string[]? hosts, string? problem
local function hosts_of(entry)
  if entry:find("^exec=") then
    return from_program(entry:sub(#"exec=" + 1))
  elseif entry:find("provider=", 1, true) then
    return require("join.providers").discover(entry)
  elseif entry:find("{{", 1, true) then
    local expanded, problem = require("config.sockaddr").expand(entry)
    return expanded and words_of(expanded), problem
  end
  return { entry }
end

--- What is wrong with an entry, as far as can be told without following it.
---@param entry string
---@return string? problem
function join.check(entry)
  if entry:find("^exec=") then
    return entry:find("^exec=%s*$") and "exec= names no program" or nil
  elseif entry:find("provider=", 1, true) then
    return select(2, require("join.providers").read(entry))
  elseif not entry:find("{{", 1, true) and not (entry:find("^[^=]+$") and net.split(entry, 0)) then
    return "it must be a host with or without a port, or start with exec= or provider="
  end
end

--- The addresses of hosts, with ports. A name stands for all its addresses.
---@param hosts string[]
---@param default_port integer
---@return string[] addresses, string[] problems
function join.look_up(hosts, default_port)
  local found, problems = {}, {}
  for _, text in ipairs(hosts) do
    local host, port = net.split(text, default_port)
    local ips, problem = nil, port --[[@as string?]]
    if host then
      ips, problem = net.resolve(host)
    end
    problems[#problems + 1] = not ips and problem or nil
    for _, ip in ipairs(ips or {}) do
      found[
        net.join(ip, port --[[@as integer]])
      ] = true
    end
  end
  return tables.keys(found), problems
end

--- The addresses that the entries stand for at present. Entries can run programs, so they must come from the
--- agent's own configuration.
---@param entries string[]
---@param default_port integer
---@return string[] addresses, string[] problems
function join.resolve(entries, default_port)
  local found, problems = {}, {}
  async.all(tables.map(entries, function(entry)
    return function()
      local in_time, addresses, failures = async.timeout(LOOKUP_TIMEOUT, function()
        local hosts, problem = hosts_of(entry)
        if not hosts then
          return nil, { problem }
        end
        return join.look_up(hosts, default_port)
      end)
      tables.extend(found, addresses)
      tables.extend(problems, in_time and failures or { "a search for servers timed out" })
    end
  end))
  return tables.keys(tables.set(found)), problems
end

---@alias join.Try fun(addresses: string[]): boolean, string?

---@param entries string[]
---@param default_port integer
---@param try join.Try
---@return boolean ok, string problems
function join.once(entries, default_port, try)
  local addresses, problems = join.resolve(entries, default_port)
  local ok, problem = false, not problems[1] and "no servers were found" or nil
  if addresses[1] then
    ok, problem = try(addresses)
  end
  problems[#problems + 1] = problem
  return ok, table.concat(problems, "; ")
end

---@param settings table a ServerJoinConfig
---@return integer
local function interval_of(settings)
  return settings.RetryInterval > 0 and settings.RetryInterval or DEFAULT_INTERVAL
end

--- Tries until it works, or until `retry_max` intervals have passed. Machines tend to start together,
--- so during the first interval it tries more often.
---@param settings table a ServerJoinConfig
---@param default_port integer
---@param try join.Try
---@return true?, string?
function join.retry(settings, default_port, try)
  local interval = interval_of(settings)
  local pause, waited, retries = FIRST_PAUSE, 0, 0
  while true do
    local ok, problems = join.once(settings.RetryJoin, default_port, try)
    if ok then
      logger:info("joined the servers")
      return true
    elseif settings.RetryMaxAttempts > 0 and retries >= settings.RetryMaxAttempts then
      return nil, ("retry_join failed after %d retries: %s"):format(retries, problems)
    elseif waited % interval == 0 then
      logger:warn("cannot join the servers yet", "error", problems)
    end
    local sleep = waited < interval and math.min(pause, interval - waited) or interval
    async.sleep(sleep)
    pause, waited = math.min(pause * 2, interval), waited + sleep
    retries = waited // interval
  end
end

--- Searches once in each interval while `is_lost`, for servers that have all been replaced.
---@param settings table a ServerJoinConfig
---@param default_port integer
---@param try join.Try
---@param is_lost fun(): boolean
function join.again(settings, default_port, try, is_lost)
  while true do
    async.sleep(interval_of(settings))
    if is_lost() then
      join.once(settings.RetryJoin, default_port, try)
    end
  end
end

return join
