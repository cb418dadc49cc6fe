--- raft/peers.json, by which an operator imposes Raft's members after a majority is lost.
local files = require("util.files")
local fs = require("core.fs")
local net = require("net")
local schema = require("schema")
local logger = require("log").named("server")

local recovery = {}

schema.record("RecoveryPeer", { { "id", "string" }, { "address", "string" }, { "non_voter", "bool" } })

---@param text string
---@return core.Member[]?, string?
local function parse(text)
  local peers, problem = schema.type("[]RecoveryPeer"):from_json(files.without_mark(text))
  if type(peers) ~= "table" or not peers[1] then
    return nil, 'it must be a list of objects with "id" and "address"' .. (problem and ": " .. problem or "")
  end
  local members = {}
  for position, peer in ipairs(peers) do
    if not net.split(peer.address) then
      return nil, ("the address of server %d, %q, is not a host and port"):format(position, peer.address)
    end
    members[position] = { id = peer.id, address = peer.address, voter = not peer.non_voter }
  end
  return members
end

--- Opens a replica with the members of the file, which is then removed.
---@param options core.ReplicaOptions
---@param path string
---@return core.Replica?, string?
function recovery.open(options, path)
  logger:info("found peers.json, and will recover with its servers")
  local text, problem = files.read(path)
  local replica, ok
  if text then
    options.recover, problem = parse(text)
  end
  if options.recover then
    ok, replica, problem = pcall(require("core.replica").open, options)
    if not ok then
      replica, problem = nil, tostring(replica) -- the list is malformed
    end
  end
  if not replica then
    return nil, ("cannot recover with %s: %s"):format(path, problem)
  end
  -- Imposed again at a later start, the list would undo the changes made since.
  ok, problem = os.remove(path)
  if ok then
    ok, problem = fs.sync(files.directory_of(path))
  end
  if not ok then
    replica:close()
    return nil, ("recovered, but cannot remove peers.json: %s"):format(problem)
  end
  logger:info("recovered, and removed peers.json")
  return replica
end

return recovery
