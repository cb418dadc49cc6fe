--- The headers in a tar archive.
local tar = { BLOCK = 512 }

--- What follows the last file.
tar.END = ("\0"):rep(2 * tar.BLOCK)

local LAYOUT = "c100 c8 c8 c8 c12 c12 c8 c1 c100 c8 c247"
local BLANK_CHECKSUM = (" "):rep(8)

--- From this size on, eleven octal digits are too few, and the size is in binary.
local HUGE = 1 << 33

---@param fields string[]
---@return integer
local function checksum(fields)
  fields[7] = BLANK_CHECKSUM
  local sum = 0
  for _, byte in ipairs({ LAYOUT:pack(table.unpack(fields)):byte(1, -1) }) do
    sum = sum + byte
  end
  return sum
end

---@class tar.Entry
---@field kind string
---@field mode integer
---@field owner integer
---@field group integer
---@field target string? of a link

local FLAGS = { file = "0", link = "2", directory = "5", long_target = "K", long_name = "L" }
local PRIVATE_FILE, LONGEST_NAME = { kind = "file", mode = tonumber("600", 8), owner = 0, group = 0 }, 100

---@param id integer
---@return string
local function id_field(id)
  return id < 1 << 21 and ("%07o"):format(id) or (">I4 I4"):pack(0x80000000, id)
end

--- A text that is too long for its field goes ahead, in an entry of its own, as GNU tar has it.
---@param kind string
---@param text string
---@return string
local function overflow(kind, text)
  local entry = { kind = kind, mode = 0, owner = 0, group = 0 }
  return #text <= LONGEST_NAME and ""
    or tar.header("././@LongLink", #text + 1, 0, entry) .. text .. ("\0"):rep(1 + tar.padding(#text + 1))
end

---@param name string
---@param size integer
---@param modified integer seconds since 1970
---@param entry tar.Entry? by default a file that only root may read
---@return string
function tar.header(name, size, modified, entry)
  entry = entry or PRIVATE_FILE
  local target = entry.target or ""
  local length = size < HUGE and ("%011o"):format(size) or (">I4 I8"):pack(0x80000000, size)
  local time = ("%011o"):format(math.min(modified, HUGE - 1))
  local fields = {
    name:sub(1, LONGEST_NAME),
    ("%07o"):format(entry.mode),
    id_field(entry.owner),
    id_field(entry.group),
    length,
    time,
    "",
    FLAGS[entry.kind],
    target:sub(1, LONGEST_NAME),
    "ustar\00000",
    "",
  }
  fields[7] = ("%06o\0 "):format(checksum(fields))
  return overflow("long_name", name) .. overflow("long_target", target) .. LAYOUT:pack(table.unpack(fields))
end

---@param block string
---@return { name: string, size: integer, modified: integer }? file nil unless the block is a header
function tar.parse(block)
  local fields = { LAYOUT:unpack(block) }
  local function octal(position)
    return tonumber(fields[position]:match("^ *([0-7]*)"), 8)
  end
  local size = fields[5]:byte() == 0x80 and (">i8"):unpack(fields[5], 5) or octal(5)
  if size and size >= 0 and octal(7) == checksum(fields) then
    return { name = fields[1]:match("^[^\0]*"), size = size, modified = octal(6) or 0 }
  end
end

--- How many zeros follow a file's content.
---@param size integer
---@return integer
function tar.padding(size)
  return -size % tar.BLOCK
end

return tar
