--- Snapshots and the log. Checksums would stop nearly every change, so they are added to an input as well as left out.
local check = require("tests.fuzz.check")
local files = require("util.files")
local fs = require("core.fs")
local native = require("fuzz.native")
local samples = require("tests.fuzz.samples")
local tar = require("util.tar")

local binary = samples.binary

local BETWEEN, MAGIC, MODE = "\xfe\xfe", "drover snapshot\n", tonumber("600", 8)
local EFFECTS = binary(0, "\0format", "\1", 0, "\1job", "\x80", 0, "\2node", "")

local directory

local function use_directory(path)
  directory = path
end

local function sealed(input)
  local parts = check.parts(input, BETWEEN)
  for position, part in ipairs(parts) do
    parts[position] = native.seal(part, position - 1)
  end
  return parts
end

local function state_file(input)
  local pieces = { MAGIC }
  for position, block in ipairs(sealed(input)) do
    pieces[position + 1] = ("<s4"):pack(block)
  end
  return table.concat(pieces)
end

local STATE = binary(1, 7, 2, 100, 0) .. BETWEEN .. EFFECTS .. BETWEEN

local function gzipped(bytes)
  local pieces = {}
  local put = require("util.gzip").writer(function(compressed)
    pieces[#pieces + 1] = compressed
  end)
  put(bytes)
  put(nil)
  return table.concat(pieces)
end

return {
  snapshot = {
    rounds = 500,
    use_directory = use_directory,
    seeds = function()
      return { STATE, state_file(STATE) }
    end,
    run = function(input)
      check.result(native.snapshot(input, directory))
      return check.result(native.snapshot(state_file(input), directory))
    end,
  },

  --- An input is the archive, or the tar in it; or, with sound headers and sums around it, its meta.json.
  snapshot_archive = {
    rounds = 100,
    use_directory = use_directory,
    seeds = function()
      return {
        '{"Version":1,"ID":"a","Index":7,"Configuration":{"Servers":[{"ID":"a"}]}}',
        tar.header("meta.json", 2, 0) .. "{}",
        gzipped("a"),
      }
    end,
    run = function(input)
      local crypto, whole, sums = require("core.crypto"), "", ""
      for _, file in ipairs({ { "meta.json", input }, { "state.bin", MAGIC }, { "SHA256SUMS" } }) do
        local content = file[2] or sums
        sums = ("%s%s  %s\n"):format(sums, crypto.hex(crypto.digest("sha256", content)), file[1])
        whole = whole .. tar.header(file[1], #content, 0) .. content .. ("\0"):rep(tar.padding(#content))
      end
      tar.parse((input .. ("\0"):rep(tar.BLOCK)):sub(1, tar.BLOCK))
      local meta
      for _, bytes in ipairs({ input, gzipped(input), gzipped(whole) }) do
        assert(fs.write(directory .. "/archive", bytes, MODE))
        meta = check.result(require("snapshot.archive").unpack(directory .. "/archive"))
        files.remove_tree(directory .. "/archive")
      end
      return meta
    end,
  },

  log = {
    rounds = 200,
    use_directory = use_directory,
    seeds = function()
      local members = binary(1, 1, "a", "127.0.0.1:4647", 1)
      local head = binary(1, "a", "boot", 9, 2, "a", 0, 0, 0, 0) .. members:rep(3)
      local entries =
        { head, ("<i8B"):pack(1, 1) .. members, ("<i8B"):pack(2, 2) .. EFFECTS .. binary(1, "\1job") }
      return { table.concat(entries, BETWEEN) }
    end,
    run = function(input)
      native.write_log(directory, sealed(input))
      return check.result(require("core.dump").log(directory, type, type))
    end,
  },
}
