--- Host volumes. A slot is one name on one node: what the node lists under it, and the dynamic volume
--- that the servers have there. From each slot follow the volume's state and the offer that placement reads.
local keys = require("server.state.keys")
local modes = require("util.volume_modes")
local schema = require("schema")
local state = require("server.state")
require("schema.host_volume")

local host_volumes = {}

schema.record("StoredVolumeClaim", { { embed = "TaskGroupHostVolumeClaim" }, { "NodeID", "string" } })
schema.record("HostVolumeSlot", {
  { "Listed", "string", doc = "The ID that the node gives; read or write if it is static; or down." },
  { "Namespace", "string" },
  { "ID", "string" },
})

local Stored, Slot = schema.type("StoredHostVolume"), schema.type("HostVolumeSlot")

--- The offers of static volumes. A dynamic one's is empty unless it can be used, and is then its
--- namespace and capabilities, as `host_volumes.term` writes them.
host_volumes.STATIC = { read = true, write = true }

--- The ways to use a dynamic volume: reading, writing, and writing alone.
host_volumes.USES = { "read", "write", "sole" }

---@param ... string
---@return string
function host_volumes.term(...)
  return ("<%s>"):format(table.concat({ ... }, " "))
end

---@param db server.Db
---@param namespace string
---@param id string
---@return table? StoredHostVolume
function host_volumes.get(db, namespace, id)
  return db:get_as(keys.host_volumes(namespace, id), "StoredHostVolume")
end

---@param db server.Db
---@param node string
---@param name string
---@return table HostVolumeSlot
function host_volumes.slot(db, node, name)
  return db:get_as(keys.volume_slots("node", node, name), "HostVolumeSlot") or Slot:copy({})
end

--- Whether a volume other than `id` has a name on a node. One that the node lists and the servers have
--- forgotten does not count.
---@param db server.Db
---@param node string
---@param name string
---@param id string
---@return boolean
function host_volumes.is_taken(db, node, name, id)
  local slot = host_volumes.slot(db, node, name)
  return slot.ID ~= "" and slot.ID ~= id or host_volumes.STATIC[slot.Listed] == true
end

---@param slot table
---@param volume table?
---@return string
local function offer_of(slot, volume)
  if host_volumes.STATIC[slot.Listed] then
    return slot.Listed
  elseif not volume or volume.State ~= "ready" or volume.Underway == "delete" then
    return ""
  end
  local offer = host_volumes.term(volume.Namespace)
  for _, each in ipairs(volume.RequestedCapabilities) do
    offer = offer .. host_volumes.term(each.AccessMode, each.AttachmentMode)
  end
  return offer
end

---@param slot table
---@param volume table
---@return string
local function state_of(slot, volume)
  if slot.Listed == volume.ID and volume.HostPath ~= "" then
    return "ready"
  end
  return volume.State == "pending" and "pending" or "unavailable"
end

---@param db server.Db
---@param volume table
local function put(db, volume)
  volume.ModifyIndex, volume.ModifyTime = db.index, db.now
  state.quotas.count_stored(db, "host_volumes", volume.Namespace, volume.ID, volume)
  db:put(keys.host_volumes(volume.Namespace, volume.ID), Stored:pack(volume))
end

---@param db server.Db
---@param node string
---@param name string
---@param slot table
---@param volume table?
---@return boolean changed the offer has
local function put_slot(db, node, name, slot, volume)
  local key, offered = keys.volume_slots("node", node, name), keys.volume_offers(name, node)
  if slot.Listed == "" and slot.ID == "" then
    db:delete(key)
    db:delete(offered)
    return false
  end
  local offer = offer_of(slot, volume)
  local changed = offer ~= db:get(offered)
  db:put(key, Slot:pack(slot))
  db:put(offered, offer)
  return changed
end

--- Stores a volume, with the state that follows from its slot. If it now offers something new, what
--- waits for that is woken.
---@param db server.Db
---@param volume table
function host_volumes.save(db, volume)
  local slot = host_volumes.slot(db, volume.NodeID, volume.Name)
  slot.Namespace, slot.ID, volume.State = volume.Namespace, volume.ID, state_of(slot, volume)
  put(db, volume)
  local underway = keys.volume_slots("underway", volume.Namespace, volume.ID)
  if volume.Underway ~= "" then
    db:put(underway, "")
  else
    db:delete(underway)
  end
  if put_slot(db, volume.NodeID, volume.Name, slot, volume) and volume.State == "ready" then
    state.evals.unblock(db)
    state.nodes.evaluate_system_jobs(db, assert(state.nodes.contact(db, volume.NodeID)))
  end
end

--- Its claims stay, so that a group never moves to another volume unless an operator says so.
---@param db server.Db
---@param volume table
function host_volumes.remove(db, volume)
  local slot = host_volumes.slot(db, volume.NodeID, volume.Name)
  slot.Namespace, slot.ID = "", ""
  slot.Listed = slot.Listed ~= volume.ID and slot.Listed ~= "down" and slot.Listed or ""
  put_slot(db, volume.NodeID, volume.Name, slot)
  state.quotas.count_stored(db, "host_volumes", volume.Namespace, volume.ID, nil)
  db:delete(keys.host_volumes(volume.Namespace, volume.ID))
  db:delete(keys.volume_slots("underway", volume.Namespace, volume.ID))
end

---@param db server.Db
---@param node string
---@return table<string, table> slots by name
local function slots_of(db, node)
  local slots = {}
  local found, values = db:scan(keys.volume_slots("node", node))
  for position, key in ipairs(found) do
    slots[keys.last_part(key)] = assert(Slot:unpack(values[position]))
  end
  return slots
end

---@param db server.Db
---@param node string
---@param name string
---@param slot table
---@param listed string
local function relist(db, node, name, slot, listed)
  local volume = slot.ID ~= "" and host_volumes.get(db, slot.Namespace, slot.ID) or nil
  slot.Listed = listed
  if volume and volume.State ~= state_of(slot, volume) then
    volume.State = state_of(slot, volume)
    put(db, volume)
  end
  put_slot(db, node, name, slot, volume)
end

--- Takes in what a node lists. It writes only what has changed, and the caller wakes what waits.
---@param db server.Db
---@param node table
function host_volumes.take_listing(db, node)
  local slots = slots_of(db, node.ID)
  for name, volume in pairs(node.HostVolumes or {}) do
    local listed = volume.ID == "" and (volume.ReadOnly and "read" or "write")
      or node.Status == "down" and "down"
      or volume.ID
    if modes.can_list(name) and (slots[name] or {}).Listed ~= listed then
      relist(db, node.ID, name, slots[name] or Slot:copy({}), listed)
    end
    slots[name] = nil
  end
  for name, slot in pairs(slots) do
    if slot.Listed ~= "" then
      relist(db, node.ID, name, slot, "")
    end
  end
end

--- The volumes of a node that is being removed stay, in case it comes back, unless it asked otherwise.
---@param db server.Db
---@param node table
function host_volumes.forget_node(db, node)
  for name, slot in pairs(slots_of(db, node.ID)) do
    relist(db, node.ID, name, slot, "")
    local volume = node.GCVolumesOnNodeGC and slot.ID ~= "" and host_volumes.get(db, slot.Namespace, slot.ID)
    if volume then
      host_volumes.remove(db, volume)
    end
  end
end

--- The IDs that start with a request's prefix, in the namespaces that it names and may see.
---@param db server.Db
---@param request table
---@param most integer
---@return string[]
function host_volumes.search(db, request, most)
  local ids = {}
  for _, key in ipairs((db:scan(keys.namespaces(request.Namespace ~= "*" and request.Namespace or nil)))) do
    local namespace = keys.last_part(key)
    if #ids < most and (not request.visible or request.visible(namespace)) then
      for _, found in ipairs((db:scan(keys.host_volumes(namespace) .. request.Prefix, nil, most - #ids))) do
        ids[#ids + 1] = keys.last_part(found)
      end
    end
  end
  return ids
end

--- The allocations that have not ended, and were given a volume.
---@param db server.Db
---@param volume table
---@return table[] briefs
function host_volumes.users(db, volume)
  local users, seen = {}, {}
  for _, use in ipairs(host_volumes.USES) do
    for _, key in ipairs((db:scan(keys.volume_users(volume.Name, use, volume.NodeID)))) do
      local id = keys.last_part(key)
      users[#users + 1], seen[id] = not seen[id] and state.allocs.get(db, id) or nil, true
    end
  end
  return users
end

return host_volumes
