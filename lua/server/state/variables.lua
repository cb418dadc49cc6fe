--- Variables and their locks. The items are sealed before they reach the writer: see `server.variables`.
local keys = require("server.state.keys")
local schema = require("schema")
local state = require("server.state")
require("schema.variable")

---@class state.variables
local variables = {}

local Stored = schema.type("StoredVariable")

---@param db server.Db
---@param namespace string
---@param path string
---@return table? StoredVariable
function variables.get(db, namespace, path)
  return db:get_as(keys.variables(namespace, path), "StoredVariable")
end

---@param db server.Db
---@param row table
---@param old table?
---@return table row
local function save(db, row, old)
  row.CreateIndex, row.CreateTime = old and old.CreateIndex or db.index, old and old.CreateTime or db.now
  row.ModifyIndex, row.ModifyTime = db.index, db.now
  state.quotas.count_stored(db, "variables", row.Namespace, row.Path, row)
  db:put(keys.variables(row.Namespace, row.Path), Stored:pack(row))
  return row
end

---@param db server.Db
---@param row table
---@return integer? when its lock can no longer be renewed
local function deadline_of(db, row)
  local stored = db:get(keys.lock_deadlines(row.Namespace, row.Path))
  return stored and tonumber(stored, 16)
end

--- Starts a lock's time again. As in Nomad, a holder has twice the TTL before it has lost the lock.
--- The deadline has a table of its own, so that a renewal wakes no reader of the variable.
---@param db server.Db
---@param row table
---@return integer deadline
local function extend(db, row)
  local deadline = db.now + 2 * row.Lock.TTL
  db:put(keys.lock_deadlines(row.Namespace, row.Path), keys.number(deadline))
  return deadline
end

---@param db server.Db
---@param row table
---@return table row
local function unlock(db, row)
  row.Lock = nil
  db:delete(keys.lock_deadlines(row.Namespace, row.Path))
  return save(db, row, row)
end

---@param db server.Db
---@param row table
---@param deadline integer
local function await_expiry(db, row, deadline)
  state.timers.set(db, deadline + row.Lock.LockDelay, "variables", row.Namespace .. "/" .. row.Path)
end

---@param db server.Db
---@param id string
function variables.on_timer(db, id)
  local row = variables.get(db, id:match("^([^/]*)/(.*)$"))
  local deadline = row and deadline_of(db, row)
  if row and deadline and deadline + row.Lock.LockDelay <= db.now then
    unlock(db, row)
  elseif row and deadline then
    await_expiry(db, row, deadline)
  end
end

---@param db server.Db
---@param old table
---@param id string?
---@return boolean
local function is_held_by(db, old, id)
  return old.Lock.ID == id and db.now <= deadline_of(db, old)
end

---@param db server.Db
---@param namespace string
---@param path string
---@param id string
---@return table? row, string? problem, integer? status
function variables.renew(db, namespace, path, id)
  local row = variables.get(db, namespace, path)
  if not row then
    return nil, "variable doesn't exist", 404
  elseif not row.Lock then
    return nil, "variable doesn't hold a lock", 409
  elseif not is_held_by(db, row, id) then
    return nil, "attempting to modify locked variable", 409
  end
  extend(db, row)
  return row
end

--- Carries out an operation of `Variables.Apply`.
---@param db server.Db
---@param op string
---@param new table StoredVariable; its ModifyIndex is the one to check for
---@param keep_items boolean a lock is acquired with no items, so those that are there stay
---@return { Written: table?, Conflict: table? }?, string? problem, integer? status
function variables.apply(db, op, new, keep_items)
  local old = variables.get(db, new.Namespace, new.Path)
  local nothing = { Namespace = new.Namespace, Path = new.Path }
  if (op == "cas" or op == "delete-cas") and new.ModifyIndex ~= (old and old.ModifyIndex or 0) then
    return { Conflict = old or nothing }
  elseif old and old.Lock and not is_held_by(db, old, new.Lock and new.Lock.ID) then
    return { Conflict = nothing }
  elseif op == "delete" or op == "delete-cas" then
    if old then
      state.quotas.count_stored(db, "variables", new.Namespace, new.Path, nil)
      db:delete(keys.variables(new.Namespace, new.Path))
      db:delete(keys.lock_deadlines(new.Namespace, new.Path))
    end
    return {}
  elseif op == "lock-release" then
    if not (old and old.Lock) then
      return nil, old and "variable doesn't hold a lock" or "variable doesn't exist"
    end
    return { Written = unlock(db, old) }
  elseif not db:get(keys.namespaces(new.Namespace)) then
    return nil, ("nonexistent namespace %q"):format(new.Namespace), 400
  elseif op ~= "lock-acquire" then
    new.Lock = old and old.Lock
  elseif old and keep_items then
    new.KeyID, new.Sealed = old.KeyID, old.Sealed
  end
  local refusal = state.quotas.refusal(db, "variables", new.Namespace, new.Path, new)
  if refusal then
    return nil, refusal, 400
  elseif op == "lock-acquire" then
    await_expiry(db, new, extend(db, new))
  end
  return { Written = save(db, new, old) }
end

--- Swaps a variable's ciphertext for the same items under another key, unless they have been written since.
---@param db server.Db
---@param new table StoredVariable
---@param replaces string the ciphertext that was read
function variables.reseal(db, new, replaces)
  local row = variables.get(db, new.Namespace, new.Path)
  if row and row.Sealed == replaces then
    row.KeyID, row.Sealed = new.KeyID, new.Sealed
    state.quotas.count_stored(db, "variables", row.Namespace, row.Path, row)
    db:put(keys.variables(row.Namespace, row.Path), Stored:pack(row))
  end
end

--- The variables that a caller may list, by namespace and then by path.
---@param db server.Db
---@param request table with the options of a query
---@param field string of the reply
---@return table? reply, string? problem, integer? status
function variables.page(db, request, field)
  local everywhere, start, caller = request.Namespace == "*", request.Prefix, request.caller
  local Metadata = schema.type("VariableMetadata")
  return state.listing.page(db, request, field, {
    prefix = everywhere and keys.variables() or keys.variables(request.Namespace) .. start,
    record = "VariableMetadata",
    item = function(packed)
      local row = assert(Metadata:unpack(packed))
      local shown = row.Path:sub(1, #start) == start and caller:on_variable(row.Namespace, row.Path, "list")
      return shown and variables.as_seen_by(caller, row) or nil
    end,
    resume = function(token)
      return keys.variables(token:match("^([^.]*)%.?(.*)$"))
    end,
  })
end

--- A lock's ID is the right to use it, so only management is told of the locks of others.
---@param caller acl.Caller
---@param row table
---@return table row
function variables.as_seen_by(caller, row)
  row.Lock = caller.unlimited and row.Lock or nil
  return row
end

return variables
