--- The part of variables that needs the keyring, and so runs on an API loop: checking a write,
--- sealing its items before they enter the log, and opening them for a reply.
local crypto = require("core.crypto")
local duration = require("util.duration")
local schema = require("schema")
local stored = require("server.state.variables")
local sys = require("core.sys")

local variables = {}

local MOST_PATH, MOST_BYTES, MOST_ITEMS, MOST_LOCK_ID = 128, 64 * 1024, 16 * 1024, 128
local USUAL_LOCK, LEAST_TTL, MOST_TTL = 15 * duration.SECOND, 10 * duration.SECOND, 24 * duration.HOUR

--- Far enough from overflow when it is added to a time.
local MOST_DELAY = 100 * 365 * 24 * duration.HOUR

--- Whether each operation stores items.
local OPERATIONS = {
  set = true,
  cas = true,
  ["lock-acquire"] = true,
  ["lock-release"] = false,
  delete = false,
  ["delete-cas"] = false,
}

local Items, NONE = schema.type("map[string]"), {}

---@param path string
---@return string? problem
local function check_path(path)
  if #path > MOST_PATH or not path:find("^[%w_~/-]+$") then
    return ('invalid path "%s": it must be 1 to %d letters, digits and "-_~/"'):format(path, MOST_PATH)
  end
  local inside = (path .. "/"):match("^nomad/(.*)")
  if inside and not (inside:find("^jobs/") or inside:find("^job%-templates/[^/]+/$")) then
    return ('invalid path "%s": "nomad" is reserved, but for "nomad/jobs" and below, and "nomad/job-templates/NAME"'):format(
      path
    )
  end
end

---@param items table<string, string>
---@return string? problem
local function check_size(items)
  local bytes, count = 0, 0
  for name, value in pairs(items) do
    bytes, count = bytes + #name + #value, count + 1
  end
  return bytes > MOST_BYTES and "variables are limited to 64KiB in total size"
    or count > MOST_ITEMS and ("variables are limited to %d items"):format(MOST_ITEMS)
    or nil
end

--- Checks a lock that is asked for, and fills in what it leaves out.
---@param lock table
---@return string? problem
local function complete_lock(lock)
  lock.ID = lock.ID ~= "" and lock.ID or sys.uuid()
  lock.TTL = lock.TTL ~= 0 and lock.TTL or USUAL_LOCK
  lock.LockDelay = lock.LockDelay ~= 0 and math.min(lock.LockDelay, MOST_DELAY) or USUAL_LOCK
  return (lock.TTL < 0 or lock.LockDelay < 0) and "Lock delay and TTL must be positive"
    or (lock.TTL < LEAST_TTL or lock.TTL > MOST_TTL) and "TTL must be between 10 seconds and 24 hours"
    or #lock.ID > MOST_LOCK_ID and ("a lock's ID is limited to %d bytes"):format(MOST_LOCK_ID)
    or nil
end

---@param op string
---@param variable table VariableDecrypted
---@return string? problem
local function check(op, variable)
  local lock, items = variable.Lock, variable.Items or NONE
  if OPERATIONS[op] == nil then
    return ("unknown operation %q"):format(op)
  elseif variable.Namespace == "*" then
    return 'can not target wildcard ("*") namespace'
  elseif op == "lock-release" then
    return not (lock and lock.ID ~= "") and "missing lock information"
      or next(items) and "lock release operation doesn't take variable items"
  elseif not OPERATIONS[op] then
    return nil
  elseif op == "lock-acquire" then
    variable.Lock = lock or { ID = "", TTL = 0, LockDelay = 0 }
    return check_path(variable.Path) or check_size(items) or complete_lock(variable.Lock)
  end
  return check_path(variable.Path)
    or not next(items) and "variable missing required Items object"
    or lock and (lock.TTL ~= 0 or lock.LockDelay ~= 0) and "variable should not contain lock definition"
    or check_size(items)
end

--- A ciphertext that is moved to another path does not open.
---@param row table
---@return string
local function context_of(row)
  return row.Namespace .. "\0" .. row.Path
end

---@param server server.Server
---@param row table that is given KeyID and Sealed
---@param plain string
---@return string? problem
local function seal(server, row, plain)
  local key, problem = server.keyring:key()
  if key then
    row.KeyID, row.Sealed = key.id, crypto.seal(plain, assert(key.cipher), context_of(row))
  end
  return problem
end

---@param server server.Server
---@param row table
---@return string? plain, string? problem
local function unseal(server, row)
  local key, problem = server.keyring:key(row.KeyID)
  local plain
  if key then
    plain, problem = crypto.unseal(row.Sealed, assert(key.cipher), context_of(row))
  end
  return plain, problem and ("cannot decrypt the variable %q: %s"):format(row.Path, problem)
end

--- Gives a stored variable its Items. It waits if their key is still being unwrapped.
---@param server server.Server
---@param row table
---@return string? problem
function variables.open(server, row)
  local plain, problem = unseal(server, row)
  row.Items = plain and Items:unpack(plain)
  return problem
end

--- What `Variables.Reseal` needs to move a variable to the active key.
---@param server server.Server
---@param packed string
---@return table?, string?
function variables.reseal(server, packed)
  local row = assert(schema.type("StoredVariable"):unpack(packed))
  local replaces = row.Sealed
  local plain, problem = unseal(server, row)
  problem = problem or seal(server, row, assert(plain))
  return not problem and { Var = row, Replaces = replaces } or nil, problem
end

---@param server server.Server
---@param op string
---@param variable table
---@return table? outcome, string? problem, integer? status
local function store(server, op, variable)
  local items = variable.Items or NONE
  local problem = OPERATIONS[op] and seal(server, variable, Items:pack(items, true))
  if problem then
    return nil, problem
  end
  local outcome, failure, status =
    server:write_and_read("Variables.Store", { Op = op, Var = variable, KeepItems = not next(items) })
  if outcome and outcome.KeyRetired then
    server.keyring:refresh()
    return store(server, op, variable)
  end
  return outcome, failure, status
end

--- The handler of `Variables.Apply`.
---@param server server.Server
---@param op string
---@param variable table VariableDecrypted
---@param caller acl.Caller
---@return table? reply, string? problem, integer? status
function variables.apply(server, op, variable, caller)
  local invalid = check(op, variable)
  if invalid then
    return nil, invalid, 400
  end
  local outcome, problem, status = store(server, op, variable)
  if not outcome then
    return nil, problem, status
  end
  local written, conflict = outcome.Written, outcome.Conflict
  local reply = { Op = op, Result = "ok", Output = written, Index = outcome.Index }
  if written then
    written.Items = variable.Items
  elseif conflict then
    local readable = caller:on_variable(variable.Namespace, variable.Path, "read")
    reply.Result, reply.Conflict =
      readable and "conflict" or "conflict-redacted", stored.as_seen_by(caller, conflict)
    problem = readable and conflict.KeyID ~= "" and variables.open(server, conflict) or nil
  end
  return not problem and reply or nil, problem
end

return variables
