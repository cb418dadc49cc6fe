--- An operator's snapshot as a file. The container is Nomad's, so that its tools can check it: a
--- gzipped tar of meta.json, state.bin and SHA256SUMS. The state in it is drover's own.
---
--- These functions block, so a server calls them on a thread of their own.
local crypto = require("core.crypto")
local gzip = require("core.gzip")
local schema = require("schema")
local tar = require("util.tar")

local archive = {}

local META, STATE, SUMS = "meta.json", "state.bin", "SHA256SUMS"
local STATE_MAGIC = "drover snapshot\n"
local PIECE, MOST_SMALL_FILE = 256 * 1024, 64 * 1024
local CUT_SHORT = "the archive is cut short"

schema.record("SnapshotServer", { { "Suffrage", "int" }, { "ID", "string" }, { "Address", "string" } })
schema.record("SnapshotServers", { { "Servers", "[]SnapshotServer" } })
schema.record("SnapshotMeta", {
  { "Version", "int", doc = "Of the container." },
  { "ID", "string" },
  { "Index", "uint" },
  { "Term", "uint" },
  { "Configuration", "SnapshotServers" },
  { "ConfigurationIndex", "uint" },
  { "Size", "int", doc = "Of the state, in bytes." },
})

archive.VERSION = 1

---@generic T
---@param value T?
---@param problem string?
---@return T
local function must(value, problem)
  return value or error({ problem = problem })
end

--- Turns what `must` raises in a function into its `nil, message`.
---@param body function
---@return function
local function failing_softly(body)
  return function(...)
    local ok, result, more = pcall(body, ...)
    if not ok then
      return nil, type(result) == "table" and result.problem or error(result, 0)
    end
    return result, more
  end
end

---@param file file*
---@return string? piece nil at its end
local function next_piece(file)
  local piece, problem = file:read(PIECE)
  must(not problem, problem)
  return piece
end

--- Wraps a state file.
---@type fun(state_path: string, path: string, meta: table): string?, string? # the archive's SHA-256, in base64
archive.pack = failing_softly(function(state_path, path, meta)
  local state <close> = must(io.open(state_path, "rb"))
  local out <close> = must(io.open(path, "wb"))
  local digest, now = crypto.hasher("sha256"), os.time()
  local put = require("util.gzip").writer(function(compressed)
    digest:add(compressed)
    must(out:write(compressed))
  end)
  local function put_file(name, content)
    put(tar.header(name, #content, now) .. content .. ("\0"):rep(tar.padding(#content)))
  end

  meta.Version, meta.Size = archive.VERSION, must(state:seek("end"))
  must(state:seek("set"))
  local text, state_digest = schema.type("SnapshotMeta"):to_json(meta) .. "\n", crypto.hasher("sha256")
  put_file(META, text)
  put(tar.header(STATE, meta.Size, now))
  for piece in next_piece, state do
    state_digest:add(piece)
    put(piece)
  end
  put(("\0"):rep(tar.padding(meta.Size)))
  local sums = "%s  " .. META .. "\n%s  " .. STATE .. "\n"
  put_file(SUMS, sums:format(crypto.hex(crypto.digest("sha256", text)), crypto.hex(state_digest:finish())))
  put(tar.END)
  put(nil)
  must(out:flush())
  return crypto.to_base64(digest:finish())
end)

--- A function that gives up to `most` bytes of a gzipped file's content, or nil after the last.
---@param file file*
---@return fun(most: integer): string?
local function decompressing(file)
  local decompressor, input, used = gzip.decompressor(), next_piece(file), 0
  must(input and input:sub(1, 2) == "\x1f\x8b", "this is not a snapshot: it does not start as gzip does")
  local output, given, ended = "", 0, false
  return function(most)
    while given == #output and not ended do
      if input and used == #input then
        input, used = next_piece(file), 0
      end
      local more, finished
      more, used, finished = decompressor:next(input, used)
      ended = finished == true
      output, given = must(more, not more and "the archive is corrupt: " .. used or nil), 0
      must(input or ended or output ~= "", CUT_SHORT)
    end
    local piece = output:sub(given + 1, given + most)
    given = given + #piece
    return piece ~= "" and piece or nil
  end
end

--- Checks an archive whole. With `state_path` it must be drover's, and its state is left there.
---@type fun(path: string, state_path: string?): table?, any # its SnapshotMeta, and when it was made, in seconds
archive.unpack = failing_softly(function(path, state_path)
  local file <close> = must(io.open(path, "rb"))
  local state <close> = must(io.open(state_path or "/dev/null", "wb"))
  local read = decompressing(file)
  local function each_piece(size, take)
    while size > 0 do
      local piece = must(read(math.min(size, PIECE)), CUT_SHORT)
      size = size - #piece
      take(piece)
    end
  end
  local function exactly(size)
    local pieces = {}
    each_piece(size, function(piece)
      pieces[#pieces + 1] = piece
    end)
    return table.concat(pieces)
  end

  local entries = {}
  for _, name in ipairs({ META, STATE, SUMS }) do
    local entry = tar.parse(exactly(tar.BLOCK))
    must(entry and entry.name == name, ("this is not a snapshot: it lacks %s"):format(name))
    ---@cast entry -nil
    must(name == STATE or entry.size <= MOST_SMALL_FILE, ("this is not a snapshot: %s is huge"):format(name))
    local digest, text =
      crypto.hasher("sha256"), exactly(name == STATE and math.min(entry.size, PIECE) or entry.size)
    local function take(piece)
      digest:add(piece)
      must(name ~= STATE or state:write(piece))
    end
    take(text)
    each_piece(entry.size - #text, take)
    exactly(tar.padding(entry.size))
    entries[name] = { text = text, sum = crypto.hex(digest:finish()), modified = entry.modified }
  end
  must(state:flush())
  local trailing = 0 -- gzip's own checksum is only met at the very end
  for piece in read, PIECE do
    trailing = trailing + #piece
    must(trailing <= MOST_SMALL_FILE, "this is not a snapshot: more follows " .. SUMS)
  end
  for _, name in ipairs({ META, STATE }) do
    local line = ("%s  %s\n"):format(entries[name].sum, name)
    must(
      entries[SUMS].text:find(line, 1, true),
      ("the archive is corrupt: %s fails its SHA-256"):format(name)
    )
  end
  local meta, problem = schema.type("SnapshotMeta"):from_json(entries[META].text)
  must(meta, ("the archive is corrupt: %s: %s"):format(META, problem))
  must(meta.Version == archive.VERSION, ("the archive has the unknown version %d"):format(meta.Version))
  local ours = entries[STATE].text:sub(1, #STATE_MAGIC) == STATE_MAGIC
  must(ours or not state_path, "this is a snapshot of Nomad's, whose state drover cannot read")
  return meta, entries[META].modified
end)

return archive
