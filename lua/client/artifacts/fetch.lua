--- Fetches, checks and unpacks one artifact, and leaves it in the staging directory as `ready`.
--- It runs in a worker, and raises its failures.
local buckets = require("client.artifacts.buckets")
local crypto = require("core.crypto")
local fs = require("core.fs")
local glob = require("util.glob")
local http = require("client.artifacts.http")
local native = require("core.worker")
local source = require("client.artifacts.source")
local strings = require("util.strings")
local tables = require("util.tables")
local url = require("net.url")

local fetch = {}

local DOWNLOAD, TREE, READY = "download", "tree", "ready"
local DIGESTS = { [32] = "md5", [40] = "sha1", [64] = "sha256", [128] = "sha512" }
local ARCHIVES = { "tar.gz", "tar.bz2", "tar.xz", "tar.zst", "tgz", "tbz2", "txz", "tzst", "tar", "zip" }
local COMPRESSIONS = { "gz", "bz2", "xz", "zst" }

--- The sum that a file of checksums has for `name`, in the form of GNU's tools or of BSD's.
---@param address string
---@param name string
---@param request artifacts.Request
---@return string
local function look_up_sum(address, name, request)
  local text = http.text(assert(source.split(address), "the checksum file's address is not a URL"), request)
  for line in text:gmatch("[^\r\n]+") do
    local listed, sum = line:match("^%w+ %((.*)%) = (%x+)$")
    if not sum then
      sum, listed = strings.trim_end(line):match("^(%x+)%s*%*?(.*)")
    end
    if sum and DIGESTS[#sum] and (listed == "" or strings.after_last(listed, "/") == name) then
      return sum
    end
  end
  error(("the checksum file does not list %q"):format(name), 0)
end

---@param checksum string
---@param name string
---@param request artifacts.Request
local function verify(checksum, name, request)
  local kind, wanted = strings.trim(checksum):match("^(%w+):(.*)")
  if kind == "file" then
    kind, wanted = nil, look_up_sum(wanted, name, request)
  end
  wanted = (wanted or checksum):lower()
  local implied = DIGESTS[#wanted]
  assert(implied and implied == (kind or implied), ("%q is not a checksum"):format(checksum))
  local hasher = crypto.hasher(implied)
  for piece in io.lines(DOWNLOAD, 1 << 20) do
    hasher:add(piece)
  end
  local found = crypto.hex(hasher:finish())
  assert(found == wanted, ("checksums did not match: expected %s:%s, got %s"):format(implied, wanted, found))
end

--- How the download is to be unpacked, if at all.
---@param option string?
---@param name string
---@return string? extension, boolean? is_archive
local function format_of(option, name)
  if tables.set({ "false", "0", "f" })[(option or ""):lower()] then
    return nil
  end
  for position, extension in ipairs(tables.extend(tables.extend({}, ARCHIVES), COMPRESSIONS)) do
    if option == extension or not option and name:sub(-#extension - 1) == "." .. extension then
      return extension, position <= #ARCHIVES
    end
  end
  assert(not option or option == "true", ("%q is not a kind of archive"):format(option))
end

--- The one entry of the tree that a path names. Its parts may have `*`.
---@param path string
---@return string
local function descend(path)
  local place = TREE
  for part in path:gmatch("[^/]+") do
    local inside = assert(fs.stat(place, true)).kind == "directory" and fs.list(place) or {}
    local found = part == "." and { part }
      or tables.filter(inside, function(name)
        return glob.matches(part, name)
      end)
    assert(#found == 1, ("%q names %d entries of it, and must name one"):format(path, #found))
    place = part == "." and place or place .. "/" .. found[1]
  end
  return place
end

--- Leaves one file as DOWNLOAD, or many in TREE.
---@param from artifacts.Source
---@param order table
---@param bucket artifacts.Bucket?
---@param packed boolean
local function download(from, order, bucket, packed)
  local as_directory = order.mode == "dir" and not packed
    or from.path:find("/$") and order.mode ~= "file" and not packed
  if from.kind == "git" then
    return require("client.artifacts.git")(from, order.insecure, TREE)
  elseif not bucket then
    assert(not as_directory, 'a directory cannot be fetched over HTTP: name an archive, or use mode "file"')
    return http.save(from, order, DOWNLOAD)
  elseif as_directory or bucket.key == "" then
    return assert(buckets.save_all(bucket, TREE), "no object is under that prefix")
  end
  local saved, problem = pcall(bucket.save, bucket.key, DOWNLOAD)
  if not saved then
    os.remove(DOWNLOAD)
    local may_be_prefix = order.mode == "any" and not packed and tostring(problem):find("code: 404$")
    assert(may_be_prefix and buckets.save_all(bucket, TREE), problem)
  end
end

---@param order table
---@param confine fun()
function fetch.run(order, confine)
  local from = assert(source.parse(order.source, order.options))
  local checksum, name =
    source.take(from, "checksum"), strings.after_last(assert(url.unescape(from.path)), "/")
  local extension, is_archive = format_of(source.take(from, "archive"), name)
  local saved_as = source.take(from, "filename")
    or extension and name:gsub("%." .. extension .. "$", "")
    or name
  -- The node's credentials are for the agent's user to read.
  local bucket = (from.kind == "s3" or from.kind == "gcs") and buckets[from.kind](from, order.insecure) or nil
  confine()

  assert(fs.mkdir(TREE, tonumber("755", 8)))
  download(from, order, bucket, extension ~= nil)
  local single = fs.stat(DOWNLOAD) ~= nil
  if checksum then
    assert(single, "a directory cannot have a checksum")
    verify(checksum, name, { insecure = order.insecure })
  end
  saved_as = order.mode == "file" and "file" or saved_as
  if single and not is_archive then
    assert(
      not saved_as:find("^%.?%.?$") and not saved_as:find("[/%z]"),
      ("a file cannot be called %q"):format(saved_as)
    )
  end
  if single and extension then
    local unpacked, problem = native.unpack(
      DOWNLOAD,
      TREE,
      tables.merge(order.limits, { single = not is_archive and saved_as or nil })
    )
    assert(unpacked, "cannot unpack it: " .. tostring(problem))
  elseif single then
    assert(os.rename(DOWNLOAD, TREE .. "/" .. saved_as))
  end
  local result = descend(from.subdirectory or order.mode == "file" and "*" or "")
  local kind = assert(fs.stat(result, true)).kind
  assert(
    kind == (order.mode == "file" and "file" or "directory"),
    ("it is a %s, which mode %q cannot take"):format(kind, order.mode)
  )
  assert(os.rename(result, READY))
end

return fetch
