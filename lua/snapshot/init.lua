--- Saving and restoring a server's state for an operator. Both go through files beside the state,
--- so they take little memory, and a slow caller holds no view open.
local async = require("async")
local disk = require("core.disk")
local files = require("util.files")
local fs = require("core.fs")
local json = require("json")
local sys = require("core.sys")
local tables = require("util.tables")
local thread = require("core.thread")
local logger = require("log").named("server.snapshot")

local snapshot = {}

local PIECE = 256 * 1024

--- Waits for a function of `snapshot.archive`.
---@param ... any its name and arguments
---@return any result, any detail
local function in_background(...)
  local link, problem = thread.start("snapshot.thread", json.encode({ ... }))
  if not link then
    return nil, problem
  end
  local answer = async.await(function(wake)
    link:listen(function(message)
      wake(message and json.decode(message))
      if not message then
        link:join()
      end
    end)
  end) or { detail = "internal error: its thread failed" }
  return answer.result, answer.detail
end

--- Runs `body` with the paths of a state file and an archive, which are then removed.
---@param server server.Server
---@param body fun(state: string, archive: string): true?, string?, integer?
---@return true?, string?, integer?
local function with_files(server, body)
  local directory = server.scratch .. "/" .. sys.uuid()
  local ok, problem = files.make_directories(directory, tonumber("700", 8))
  if not ok then
    return nil, problem
  end
  local _ <close> = async.defer(function()
    disk.remove(directory, function() end)
  end)
  return body(directory .. "/state", directory .. "/archive")
end

---@param status core.ReplicaStatus
---@param summary core.SnapshotSummary
---@return table SnapshotMeta
local function describe(status, summary)
  local servers = tables.map(status.peers, function(peer)
    return { ID = peer.id, Address = peer.address, Suffrage = peer.voter and 0 or 1 }
  end)
  return {
    ID = ("%d-%d-%d"):format(summary.term, summary.index, sys.now() // 1000000),
    Index = summary.index,
    Term = summary.term,
    Configuration = { Servers = json.array(servers) },
    ConfigurationIndex = status.peers_index,
  }
end

--- Writes an archive of the state as it is now.
---@param server server.Server
---@param state string a path to use meanwhile
---@param path string
---@return string? digest, any index_or_problem
local function pack(server, state, path)
  local summary, problem = async.await(function(wake)
    server.replica:save(state, wake)
  end)
  local digest
  if summary then
    digest, problem = in_background("pack", state, path, describe(server.replica:status(), summary))
  end
  return digest, digest and summary.index or problem
end

---@param path string
---@return true?, string?
local function sync(path)
  return async.await(function(wake)
    disk.sync(path, wake)
  end)
end

--- Saves to a file that only its owner may read, and that has its name only once it is whole and on the disk.
---@param server server.Server
---@param path string
---@return table? saved part of a SavedSnapshot
---@return string? problem
function snapshot.save_to(server, path)
  local partial, digest, index = path .. ".tmp", nil, nil
  local _ <close> = async.defer(function()
    os.remove(partial)
  end)
  local ok, problem = fs.write(partial, "", tonumber("600", 8))
  if ok then
    ok, problem = with_files(server, function(state)
      digest, index = pack(server, state, partial)
      return digest and true, index
    end)
  end
  if ok then
    ok, problem = sync(partial)
  end
  local size = (fs.stat(partial) or {}).size
  if ok then
    ok, problem = os.rename(partial, path)
  end
  if ok then
    ok, problem = sync(files.directory_of(path))
  end
  return ok and { Path = path, Index = index, Size = size, Digest = digest } or nil, not ok and problem or nil
end

--- Sends the archive's digest, and then the archive in pieces.
---@param server server.Server
---@param send fun(bytes: string): true?, string?
---@return true?, string?
function snapshot.save(server, send)
  return with_files(server, function(state, path)
    local digest, problem = pack(server, state, path)
    local archive
    if digest then
      archive, problem = io.open(path, "rb")
    end
    if not archive then
      return nil, "failed to save a snapshot: " .. problem
    end
    local _ <close> = archive
    local piece = "sha-256=" .. digest
    while piece and send(piece) do
      piece, problem = archive:read(PIECE)
    end
    return not problem or nil, problem
  end)
end

---@param path string
---@param receive fun(): string?, string?
---@return true?, string?
local function spool(path, receive)
  local file <close>, problem = io.open(path, "wb")
  while file and not problem do
    local piece
    piece, problem = receive()
    if not piece then
      problem = problem or select(2, file:flush())
      break
    end
    problem = select(2, file:write(piece))
  end
  return not problem or nil, problem
end

--- Replaces the cluster's state, on the leader. Nothing changes until the archive has been checked.
---@param server server.Server
---@param receive fun(): string?, string?
---@return true?, string?
function snapshot.restore(server, receive)
  return with_files(server, function(state, path)
    local ok, problem = spool(path, receive)
    if ok then
      ok, problem = in_background("unpack", path, state)
    end
    if ok then
      os.remove(path)
      -- Once begun, this runs to its end even if the caller goes away.
      ok, problem = async.await(function(wake)
        server.replica:restore(state, function(summary, failure)
          if summary then
            logger:info("restored a snapshot", "index", summary.index)
          end
          server:lead_afresh()
          wake(summary, failure)
        end)
      end)
    end
    return ok and true, not ok and "failed to restore from snapshot: " .. problem or nil
  end)
end

return snapshot
