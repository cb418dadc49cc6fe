---@meta core.place

--- Chooses nodes, and keeps the account of what each one has given out. All but `attach` are for
--- write handlers, and are undone with the write. CPU is in MHz; memory and disk are in MiB.
--- A missing number is 0, and a missing list or map is empty. More than 512 constraints, affinities,
--- spreads or datacenters, or 4,096 ports, raise an error.
local place = {}

---@class core.PlaceAddress
---@field network string? the host network's name; "default" if left out
---@field ip string
---@field reserved_ports integer[]?

--- A core or a device.
---@class core.PlaceUnit
---@field name string unique on its node; what follows its last NUL is its ID
---@field cpu integer? what a copy that takes it uses of the node's CPU, beside what it asks for

--- Devices of one model.
---@class core.PlaceKit
---@field properties table<string, string> by whole target, such as "${device.vendor}"
---@field units core.PlaceUnit[] the healthy ones

---@class core.PlaceNode
---@field ready boolean? up, eligible and not draining
---@field datacenter string
---@field pool string
---@field class string?
---@field properties table<string, string>? by whole target, such as "${attr.kernel.name}". These
--- are added: `${node.unique.id}`, `${node.datacenter}`, `${node.pool}` and `${node.class}`.
---@field drivers string[]? those that are detected and healthy
---@field cpu integer net of what is reserved, as are memory and disk
---@field memory integer
---@field disk integer
---@field max_allocs integer? 0 for no limit
---@field min_port integer? of the dynamic range; 20000 if 0
---@field max_port integer? 32000 if 0
---@field addresses core.PlaceAddress[]?
---@field cores core.PlaceUnit[]?
---@field devices core.PlaceKit[]?

--- What one allocation holds.
---@class core.PlaceUse
---@field cpu integer?
---@field memory integer?
---@field disk integer?
---@field ports { HostIP: string, Value: integer, IgnoreCollision: boolean? }[]?
---@field units string[]? by name
---@field priority integer?
---@field leaving boolean? for `victims`: it is ending anyway

---@class core.PlaceRule
---@field LTarget string?
---@field Operand string
---@field RTarget string?
---@field Weight integer? of an affinity

---@class core.PlaceSpread
---@field Attribute string
---@field Weight integer?
---@field SpreadTarget { Value: string, Percent: integer }[]?

---@class core.PlacePort
---@field label string
---@field static integer? 0 for a dynamic port
---@field network string? "default" if empty; it may be a target such as "${meta.network}"
---@field ignore_collision boolean?

--- Units that all come from one kit.
---@class core.PlaceUnitAsk
---@field device boolean? else cores
---@field count integer
---@field constraints core.PlaceRule[]?
---@field affinities core.PlaceRule[]?

--- Which nodes may be used, and for how many copies each.
---@class core.PlaceQuota
---@field reason string under which a node that it rules out is counted
---@field nodes table<string, integer>? the most copies, by node ID
---@field others boolean? nodes that are not listed have no limit, instead of being ruled out

---@class core.PlaceAsk
---@field count integer? copies to place, at most 65,536 in a call
---@field datacenters string[] in which `*` matches anything
---@field pool string "all" for every pool
---@field job_constraints core.PlaceRule[]? the job's own: `distinct_*` here counts `job_on`
---@field constraints core.PlaceRule[]? the group's and its tasks': `distinct_*` counts `group_on`
---@field affinities core.PlaceRule[]?
---@field spreads core.PlaceSpread[]?
---@field drivers string[]?
---@field cpu integer?
---@field memory integer?
---@field disk integer?
---@field ports core.PlacePort[]?
---@field units core.PlaceUnitAsk[]?
---@field quotas core.PlaceQuota[]? all must allow a node
---@field priority integer?
---@field evictable integer? claim nothing, and only say where copies could go if allocations up to
--- this priority were evicted. Of those priorities, it counts on the lowest that make room anywhere.
---@field group_on table<string, integer>? live copies of this group by node ID; it is not changed
---@field job_on table<string, integer>? those of the whole job, this group included
---@field desired integer? the group's count; `count` if left out
---@field penalty table<string, true>? nodes to avoid, where a copy has failed
---@field bonus table<string, integer>? by node, millionths to add to its affinity
---@field preferred string? a node that wins whenever it fits
---@field only string? the one node to consider, for a system job
---@field algorithm "binpack"|"spread"|nil

---@class core.Placement
---@field node string
---@field name string the node's property ${node.unique.name}
---@field ports { label: string, value: integer, ip: string }[] in the order asked for
---@field units { [integer]: string, cpu: integer }[]? their names, in the order asked for
---@field score number what the nodes were ranked by
---@field scores table<string, number> by Nomad's names: "binpack", "job-anti-affinity",
--- "node-reschedule-penalty", "node-affinity", "allocation-spread"

--- As Nomad's AllocMetric: of the copy that failed, or else of the first. An empty map is nil.
---@class core.PlaceMetrics
---@field NodesEvaluated integer
---@field NodesFiltered integer
---@field NodesInPool integer
---@field NodesExhausted integer only counted on a failure, as are the maps of it
---@field NodesAvailable table<string, integer>? by datacenter
---@field ClassFiltered table<string, integer>?
---@field ConstraintFiltered table<string, integer>?
---@field ClassExhausted table<string, integer>?
---@field DimensionExhausted table<string, integer>?

--- Call it once for each open replica, before `serve_writes`.
---@param replica core.Replica
---@param first_table integer for nodes' profiles; the next table holds their usage
---@param portable boolean? do without AVX2 even where it is there
function place.attach(replica, first_table, portable) end

--- Adds or replaces a node, which keeps its usage. It has no effect if nothing differs.
---@param txn core.Txn
---@param id string
---@param node core.PlaceNode
function place.set_node(txn, id, node) end

--- Forgets its usage too.
---@param txn core.Txn
---@param id string
function place.remove_node(txn, id) end

--- Takes resources if they fit, whether or not the node is ready.
---@param txn core.Txn
---@param id string
---@param use core.PlaceUse
---@param force boolean? take them even if they do not fit, for what is running there already
---@return true?, string? dimension such as "cpu", or "unknown node"
function place.claim(txn, id, use, force) end

--- Gives back what `claim` or `run` took. It does nothing for an unknown node.
---@param txn core.Txn
---@param id string
---@param use core.PlaceUse
function place.release(txn, id, use) end

--- Places copies one by one, each on the best of all nodes, and claims what they need.
---@param txn core.Txn
---@param ask core.PlaceAsk
---@return core.Placement[] placements fewer than `count` if the rest do not fit
---@return core.PlaceMetrics
function place.run(txn, ask) end

--- Whether a node, ready or not, is in the datacenters and the pool, and has the drivers, the host
--- networks and the properties asked for. Free resources and `distinct_*` play no part.
---@param txn core.Txn
---@param id string
---@param ask core.PlaceAsk
---@return boolean
function place.matches(txn, id, ask) end

--- All the nodes for which `matches` holds.
---@param txn core.Txn
---@param ask core.PlaceAsk
---@return string[] ids
function place.suited(txn, ask) end

--- Of the ready nodes for which `matches` holds, or of `only` whether or not it is ready, those that lack the
--- least CPU, memory and disk, each as a share of what is asked for. It gives what they have free.
---@param txn core.Txn
---@param ask core.PlaceAsk
---@param most integer up to 16
---@return { node: string, cpu: integer, memory: integer, disk: integer }[]
function place.nearest(txn, ask, most) end

--- Which of a node's holders must go for one copy to fit. It changes nothing.
---@generic T: core.PlaceUse
---@param txn core.Txn
---@param id string
---@param ask core.PlaceAsk
---@param holders T[] those that may be evicted
---@return T[]? victims nil if all of them would not be enough
function place.victims(txn, id, ask, holders) end

return place
