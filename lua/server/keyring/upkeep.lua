--- What the leader does for the keyring: the first key, rotation, encrypting variables again, and
--- collecting keys that nothing needs.
local async = require("async")
local duration = require("util.duration")
local schema = require("schema")
local state = require("server.state")
local sys = require("core.sys")
local tables = require("util.tables")
local logger = require("log").named("server.keyring")

local upkeep = {}

local RETRY_DELAY, SLICE = duration.SECOND, 256

--- Shows each row of a table to `visit` until that returns true, and lets other tasks run meanwhile.
---@param server server.Server
---@param prefix string
---@param visit fun(packed: string): any it may wait
local function each_row(server, prefix, visit)
  local from
  repeat
    local found, values = server:look(function(db)
      return db:scan(prefix, from, SLICE + 1)
    end)
    for position = 1, math.min(#found, SLICE) do
      if visit(values[position]) then
        return
      end
    end
    from = found[SLICE + 1]
    async.pause()
  until not from
end

--- What uses keys: the table, the field that names the key, and which of its rows count.
local USERS = {
  { "a variable", "variables", "KeyID" },
  { "a node's identity", "nodes", "IdentitySigningKeyID" },
  {
    "an allocation's identity",
    "allocs",
    "SigningKeyID",
    function(packed)
      return not state.allocs.has_ended({ ClientStatus = schema.text_of(packed, "ClientStatus") })
    end,
  },
}

--- Only the active key gains users, so the answer for others holds although the state moves on.
---@param server server.Server
---@param ids string[]
---@return table<string, string> users one of each key that has any
function upkeep.users(server, ids)
  local unused, users = tables.set(ids), {}
  for _, kind in ipairs(USERS) do
    each_row(server, state.keys[kind[2]](), function(packed)
      local id = schema.text_of(packed, kind[3])
      if unused[id] and (not kind[4] or kind[4](packed)) then
        unused[id], users[id] = nil, kind[1]
      end
      return not next(unused)
    end)
  end
  return users
end

---@param server server.Server
---@param options { Full: boolean?, PublishTime: integer? }
---@param id string? of the first key
---@return table? reply, string? problem, integer? status
function upkeep.add_key(server, options, id)
  local key, problem = server.keyring:make(id or sys.uuid())
  if not key then
    return nil, problem
  end
  key.PublishTime = options.PublishTime
  return server:write_and_read("Keyring.Add", { Key = key, Full = options.Full })
end

--- Removes the keys that have been out of use for long enough.
---@param server server.Server
---@return string? problem
local function collect(server)
  local ages, now, old = server.settings.root_keys, sys.now(), {}
  for _, key in ipairs(server:look(state.keyring.all)) do
    local age = math.min(now - key.RetireTime, now - state.keyring.start_of(key) - ages.rotation)
    old[#old + 1] = key.State == "inactive" and age > ages.gc_threshold and key.KeyID or nil
  end
  local users = upkeep.users(server, old)
  for _, id in ipairs(old) do
    local problem = not users[id] and select(2, server:write("Keyring.Remove", { KeyID = id }))
    if problem then
      return problem
    end
  end
end

--- Publishes the next key when the active one has had half its time.
---@param server server.Server
---@return string? problem
local function plan_rotation(server)
  local all, lifetime, now = server:look(state.keyring.all), server.settings.root_keys.rotation, sys.now()
  local active = tables.find(all, "State", "active")
  local age = active and now - state.keyring.start_of(active)
  if age and age >= lifetime // 2 and not tables.find(all, "State", "prepublished") then
    return (select(2, upkeep.add_key(server, { PublishTime = now + lifetime // 2 })))
  end
end

--- Moves the variables of the keys to the active one.
---@param server server.Server
---@param ids string[]
---@return string? problem
local function rekey(server, ids)
  local retired, batch, size, problem = tables.set(ids), {}, 0, nil
  local function flush()
    problem = select(2, server:write("Variables.Reseal", { Vars = batch })) or problem
    batch, size = {}, 0
  end
  each_row(server, state.keys.variables(), function(packed)
    if retired[schema.text_of(packed, "KeyID")] then
      local variable, failure = require("server.variables").reseal(server, packed)
      batch[#batch + 1], size, problem = variable, size + #packed, failure or problem
    end
    if size > 256 * 1024 then
      flush()
    end
  end)
  if size > 0 then
    flush()
  end
  return problem or select(2, server:write("Keyring.EndRekey", { KeyIDs = ids }))
end

--- Does what the stored keys ask for, if anything.
---@param server server.Server
---@return integer index of the state that was read
---@return string? problem
local function catch_up(server)
  local all, active, index = server:look(function(db)
    return state.keyring.all(db), state.keyring.active_id(db), db.index
  end)
  if not tables.find(all, "KeyID", active) then
    local keyring, problem = server.keyring, select(2, upkeep.add_key(server, {}, active))
    keyring.first_problem = problem and "the first root key cannot be made: " .. problem
    keyring.changed:notify()
    return index, keyring.first_problem
  end
  local ids = {}
  for _, key in ipairs(all) do
    ids[#ids + 1] = key.State == "rekeying" and key.KeyID or nil
  end
  return index, ids[1] and rekey(server, ids)
end

--- Runs until it is cancelled.
---@param server server.Server
function upkeep.run(server)
  async.race(function()
    local pause = RETRY_DELAY
    while true do
      local index, problem = catch_up(server)
      if problem then
        logger:error("upkeep of the keyring failed, and will be tried again", "error", problem)
      end
      server:await_change({ state.keys.root_keys() }, index, problem and pause or nil)
      pause = problem and math.min(pause * 2, 10 * RETRY_DELAY) or RETRY_DELAY
    end
  end, function()
    while true do
      async.sleep(server.settings.root_keys.gc_interval)
      local problem = plan_rotation(server)
      problem = collect(server) or problem
      if problem then
        logger:error("rotating or collecting root keys failed", "error", problem)
      end
    end
  end)
end

return upkeep
