--- The headers of plain files in a tar archive.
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

--- The header of a file that only its owner may read.
---@param name string at most 100 bytes
---@param size integer
---@param modified integer seconds since 1970
---@return string
function tar.header(name, size, modified)
  local length = size < HUGE and ("%011o"):format(size) or (">I4 I8"):pack(0x80000000, size)
  local time = ("%011o"):format(modified)
  local fields = { name, "0000600", "0000000", "0000000", length, time, "", "0", "", "ustar\00000", "" }
  fields[7] = ("%06o\0 "):format(checksum(fields))
  return LAYOUT:pack(table.unpack(fields))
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
