---@meta core.replica

--- The server's copy of the cluster's state. A key's first byte is its table, from 1 to 255.
---@class core.replica
---@field max_key integer bytes in the longest key
---@field max_write integer bytes of effects in the largest write
local replica = {}

---@class core.ReplicaOptions
---@field dir string created if its parent exists
---@field id string the same at every start
---@field address string
---@field durable boolean? false never syncs; the default is true
---@field format integer? the newest cluster format that this program serves; the default is 1
---@field snapshot_bytes integer? the least growth of the log that earns a snapshot
---@field boot_id string? in place of the kernel's

--- Locks the directory, recovers and starts Raft. With an empty log the server founds a cluster of
--- one. A sole voter is `ready` on return.
---@param options core.ReplicaOptions
---@return core.Replica?, string?
function replica.open(options) end

--- The open replica, from any Lua state.
---@return core.Replica?
function replica.current() end

--- What a view and a transaction can both do.
---@class core.Reader
local Reader = {}

---@param key string
---@return string?
function Reader:get(key) end

--- The keys that start with `prefix`, in byte order, and their values.
---@param prefix string
---@param from string? a whole key: start there, or at the nearest in the scan's direction
---@param limit integer?
---@param reverse boolean?
---@return string[] keys, string[] values
function Reader:scan(prefix, from, limit, reverse) end

--- Of a view: the last write that it sees. Of a transaction: the index that this write will have.
---@return integer
function Reader:index() end

--- The cluster's format version, which starts at 1.
---@return integer
function Reader:format() end

--- The state at one moment. Close it, or make it a `<close>` variable, before any wait.
---@class core.View: core.Reader
---@field table_index fun(self: core.View, table: integer): integer the last write to it, or 0
---@field close fun(self: core.View)

--- One write in progress; valid only while its handler runs. A change that breaks a limit raises,
--- and the write then ends as "failed" whatever the handler returns.
---@class core.Txn: core.Reader
---@field put fun(self: core.Txn, key: string, value: string) an effect even if nothing changes
---@field delete fun(self: core.Txn, key: string) no effect if the key is absent
---@field size fun(self: core.Txn): integer bytes of effects so far
---@field raise_format fun(self: core.Txn, format: integer)

--- Active until it is closed, also as a `<close>` variable. No callback comes after that.
---@class core.Subscription
---@field close fun(self: core.Subscription)

---@class core.ReplicaStatus
---@field role "follower"|"candidate"|"leader"
---@field ready boolean a leader that has applied all that earlier leaders committed
---@field term integer
---@field leader string?
---@field leader_address string?
---@field commit integer
---@field applied integer
---@field first_index integer
---@field last_index integer
---@field snapshot_index integer
---@field peers { id: string, address: string, voter: boolean }[] this server included
---@field fault string? why the last attempt to write failed

---@alias core.Outcome
---| "ok"
---| "refused" # the handler said no, or raised (the reply is then its message)
---| "not_leader" # nothing was written
---| "unknown" # it may yet take effect; the reply says why that is not known
---| "failed" # nothing was written; the reply says why

---@class core.Replica
local Replica = {}

--- Makes this state the writer, and returns when the replica closes. A handler may not wait. One
--- that refuses or raises leaves nothing, and one with no effects makes no entry. It runs again for
--- the same request if the log moved on meanwhile, so it should change nothing but `txn`.
---@param handler fun(txn: core.Txn, request: string): boolean?, string?
function Replica:serve_writes(handler) end

--- `index` is the write's own; for one without effects, that of the state it read.
---@param request string
---@param callback fun(outcome: core.Outcome, reply: string, index: integer)
function Replica:submit(request, callback) end

--- Raises once the replica is closed.
---@return core.View
function Replica:view() end

--- Calls back once, when a write with an index above `after` has touched one of the prefixes.
---@param prefixes string[] each a table's byte, the start of a key through a "\0", or a whole key
---@param after integer the index of the view that was read
---@param callback fun()
---@return core.Subscription
function Replica:watch(prefixes, after, callback) end

--- True if a view opened now is linearizable. If not, the callback says when one is, or false if
--- this server is not the leader.
---@param callback fun(ok: boolean)? leave it out only to ask
---@return boolean
function Replica:read_barrier(callback) end

---@return core.ReplicaStatus
function Replica:status() end

--- Calls back soon, and then after each change of role, term, leader, peers or readiness.
---@param callback fun(status: core.ReplicaStatus)
---@return core.Subscription
function Replica:on_role(callback) end

--- Stops cleanly; only for the opener. Writes that have not begun end as "failed".
function Replica:close() end

return replica
