--- What goes wrong during a soak. The first server and the first client are never killed, so that their leaks add up.
local async = require("async")
local duration = require("util.duration")
local faults = require("tests.lib.faults")
local servers_lib = require("tests.lib.servers")
local sys = require("core.sys")
local tables = require("util.tables")

local function pick(list, first)
  return list[math.random(first or 1, #list)]
end

local function for_up_to(seconds)
  async.sleep(math.random(seconds * 1000) * duration.MILLISECOND)
end

local function kill(agent)
  agent:kill()
  for_up_to(3)
  agent:start()
end

--- For long enough, at times, that a node is marked down.
local function pause(agent)
  agent:signal("SIGSTOP")
  for_up_to(7)
  agent:signal("SIGCONT")
end

local function cut(agent, others, one_way)
  faults.cut({ agent }, servers_lib.without(others, agent), one_way)
  for_up_to(7)
  faults.heal()
end

local KINDS = {
  ["kill a server"] = function(servers)
    kill(pick(servers, 2))
  end,
  ["kill a majority"] = function(servers)
    servers[2]:kill()
    kill(servers[3])
    servers[2]:start()
  end,
  ["kill a client"] = function(_, clients)
    kill(pick(clients, 2))
  end,
  ["pause a server"] = function(servers)
    pause(pick(servers))
  end,
  ["pause a client"] = function(_, clients)
    pause(pick(clients))
  end,
  ["cut off a server"] = function(servers, clients)
    cut(pick(servers), tables.extend(tables.extend({}, servers), clients))
  end,
  ["cut a server one way"] = function(servers)
    cut(pick(servers), servers, true)
  end,
  ["cut off a client"] = function(servers, clients)
    cut(pick(clients), servers)
  end,
}

--- Strikes until the moment, each kind in its turn, and leaves everything whole.
return function(servers, clients, ends, turns, counts)
  while sys.steady() < ends do
    if not turns[1] then
      tables.extend(turns, tables.keys(KINDS))
    end
    local kind = table.remove(turns, math.random(#turns))
    counts.faults = (counts.faults or 0) + 1
    print(("# %s %s"):format(os.date("!%T"), kind))
    KINDS[kind](servers, clients)
    for_up_to(1)
  end
end
