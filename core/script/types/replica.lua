---@meta core.replica

--- The server's copy of the cluster's state. A key's first byte is its table, from 1 to 255.
---@class core.replica
---@field max_key integer bytes in the longest key
---@field max_write integer bytes of effects in the largest write
local replica = {}

---@class core.Member
---@field id string at most 63 bytes. A server that loses its directory must take a new one.
---@field address string at most 127 bytes
---@field voter boolean

---@class core.Peer: core.Member
---@field connected boolean
---@field last_contact integer? nanoseconds since its last message; followers hear only the leader
---@field last_index integer on the leader, the last entry known to be on its disk

---@class core.SnapshotSummary
---@field index integer as a view's
---@field term integer
---@field format integer
---@field tables table<integer, { keys: integer, bytes: integer }>

---@alias core.SnapshotCallback fun(summary: core.SnapshotSummary?, problem: string?)

---@class core.ReplicaOptions
---@field dir string created if its parent exists
---@field id string the same at every start
---@field address string
---@field durable boolean? false never syncs; the default is true
---@field format integer? the newest cluster format that this program serves; the default is 1
---@field snapshot_bytes integer? the least growth of the log that earns a snapshot
---@field trailing_entries integer? kept behind a snapshot for slow followers; the default is 8,192
---@field tick integer? nanoseconds, 25 ms by default: a heartbeat every 3, an election after 28 to 56
---@field join boolean? with an empty log, wait for `bootstrap` or to be added by a leader
---@field recover core.Member[]? impose these members, after a majority is lost. Give every survivor
--- the same list, once. A leader is elected when all its voters are up. A malformed list raises.
---@field boot_id string? in place of the kernel's

--- Locks the directory, recovers and starts Raft. With an empty log the server founds a cluster of
--- one. A sole voter is `ready` on return.
---@param options core.ReplicaOptions
---@return core.Replica?, string?
function replica.open(options) end

--- The open replica, from any Lua state.
---@return core.Replica?
function replica.current() end

--- A function from the parts of a key to the key: the table's byte, and each part with a NUL after it.
--- A NUL inside a part becomes a 1, so that it cannot act as a separator.
---@param table integer
---@return fun(...: string?): string
function replica.keys(table) end

--- Checks and describes a snapshot file, on the pool.
---@param path string
---@param callback core.SnapshotCallback
function replica.inspect(path, callback) end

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

--- How many keys start with `prefix`. It walks over them, but makes no strings.
---@param prefix string
---@param last string? a whole key: count only up to and including it
---@return integer
function Reader:count(prefix, last) end

--- Of a view: the last write that it sees. Of a transaction: the index that this write will have.
---@return integer
function Reader:index() end

--- The cluster's format version, which starts at 1.
---@return integer
function Reader:format() end

--- The state at one moment. Close it, or make it a `<close>` variable, before any wait.
---@class core.View: core.Reader
---@field table_index fun(self: core.View, table: integer): integer the last write to it, or 0
---@field digest fun(self: core.View): string equal on servers at the same index; it reads everything
---@field close fun(self: core.View)

--- One write in progress; valid only while its handler runs. A change that breaks a limit raises,
--- and the write then ends as "failed" whatever the handler returns.
---@class core.Txn: core.Reader
---@field put fun(self: core.Txn, key: string, value: string) an effect even if nothing changes
---@field delete fun(self: core.Txn, key: string) no effect if the key is absent
---@field table_index fun(self: core.Txn, table: integer): integer the last write to it before this one, or 0
---@field size fun(self: core.Txn): integer bytes of effects so far
---@field raise_format fun(self: core.Txn, format: integer)

--- Active until it is closed, also as a `<close>` variable. No callback comes after that.
---@class core.Subscription
---@field close fun(self: core.Subscription)

--- Its indexes are the log's. After a restore, those of views and writes may be ahead of them.
---@class core.ReplicaStatus
---@field id string this server's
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
---@field last_contact integer? nanoseconds since a leader was heard; 0 on the leader
---@field peers core.Peer[] this server included; empty until it has a cluster
---@field peers_index integer the entry that made that list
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

--- Calls back soon, and then after each change of role, term, leader, peers, connections or
--- readiness.
---@param callback fun(status: core.ReplicaStatus)
---@return core.Subscription
function Replica:on_role(callback) end

--- Gives Raft a connection to another server; `net.raft` calls it. The descriptor is duplicated, so
--- close yours. Any stream socket serves.
---@param fd integer
---@param bytes string what has been read from it already, after the protocol's byte
---@param id string? the server that was dialled; nil if the connection was accepted
---@param tls core.TlsSession? past its handshake; it is taken over
---@param generation integer?
---@return true?, string?
function Replica:adopt(fd, bytes, id, tls, generation) end

--- Closes the connections that were adopted with a lower generation.
---@param generation integer
function Replica:hang_up(generation) end

--- These four are carried out one at a time, and answered when they have taken effect. All but the
--- first fail with "this server is not the leader" elsewhere. A malformed member raises.
---@alias core.OrderCallback fun(ok: true?, problem: string?)

--- Founds a cluster, on a server opened with `join`. Founders may be given the list in any order,
--- and one that is never given it learns it from the first leader. Different lists make different
--- clusters, which ignore each other. It fails once this server has heard from any cluster.
---@param founders core.Member[]
---@param callback core.OrderCallback
function Replica:bootstrap(founders, callback) end

--- Adds, promotes, demotes or readdresses a server. Add one as a non-voter until it has caught up:
--- a voter that cannot be reached counts against the majority at once.
---@param member core.Member
---@param callback core.OrderCallback
function Replica:set_member(member, callback) end

--- Succeeds if it is no member. A leader that removes itself hands over.
---@param id string
---@param callback core.OrderCallback
function Replica:remove_member(id, callback) end

---@param id string? nil for the connected voter that is furthest ahead
---@param callback core.OrderCallback
function Replica:transfer(id, callback) end

--- Writes this server's state to a file, without syncing it. Pass a `read_barrier` first, unless a
--- stale one will do.
---@param path string
---@param callback core.SnapshotCallback
function Replica:save(path, callback) end

--- On the leader: replaces the state of every server in one step, and wakes all watches. The members
--- and the leader stay, so the caller must rebuild whatever it derived from the old state.
---@param path string
---@param callback core.SnapshotCallback
function Replica:restore(path, callback) end

--- Stops cleanly; only for the opener. Writes that have not begun end as "failed".
function Replica:close() end

return replica
