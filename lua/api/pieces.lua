--- Long lists, encoded a piece at a time, so that other requests go between the pieces.
local async = require("async")
local codec = require("core.codec")
local schema = require("schema")
local tables = require("util.tables")

local pieces = {}

--- Items in a piece. A list with no more than this is not a long one.
pieces.SIZE = 256

local ARRAY16, ARRAY32 = 0xdc, 0xdd

---@param packed string a list
---@return integer count, integer start where its items begin
local function read_header(packed)
  local first = packed:byte()
  if first == ARRAY16 or first == ARRAY32 then
    return string.unpack(first == ARRAY16 and ">I2" or ">I4", packed, 2)
  end
  return first & 15, 2
end

---@param items any[]
---@param first integer
---@return any[]
local function piece_at(items, first)
  return table.move(items, first, math.min(first + pieces.SIZE - 1, #items), 1, {})
end

--- A result that is still packed, taken apart if it is a long list.
---@param packed string
---@return any result a `codec.raw` value, or a list of them
function pieces.split(packed)
  local first = packed:byte()
  if first ~= ARRAY16 and first ~= ARRAY32 or read_header(packed) <= pieces.SIZE then
    return codec.raw(packed)
  end
  local count, start = read_header(packed)
  local splitter <close>, items = codec.splitter(2 * #packed), {}
  splitter:feed(packed:sub(start))
  for position = 1, count do
    items[position] = codec.raw(assert(splitter:next()))
    if position % pieces.SIZE == 0 then
      async.give_way()
    end
  end
  return items
end

--- Answers over HTTP. The list is never held as text.
---@param method api.Method
---@param items any[]
---@param headers string
---@param exchange net.Exchange
function pieces.send(method, items, headers, exchange)
  local List = schema.type(method.result_type)
  for first = 1, #items, pieces.SIZE do
    local text = List:to_json(piece_at(items, first), false, method.reveal)
    text = (first == 1 and "[" or ",") .. text:sub(2, first + pieces.SIZE > #items and -1 or -2)
    if not exchange:stream(text, headers, true) then
      return
    end
    async.give_way()
  end
end

--- A reply as RPC carries it.
---@param method api.Method
---@param reply any
---@return string
function pieces.to_wire(method, reply)
  local Reply, field = schema.type(method.reply_type), method.result
  local items = field and type(reply) == "table" and reply[field]
  if not (field and type(items) == "table" and items[pieces.SIZE + 1]) then
    return Reply:to_wire(reply, method.reveal)
  end
  local parts = { "\x81" .. schema.type("string"):pack(field) .. string.pack(">BI4", ARRAY32, #items) }
  for first = 1, #items, pieces.SIZE do
    local list =
      assert(codec.field(Reply:to_wire({ [field] = piece_at(items, first) }, method.reveal), field))
    parts[#parts + 1] = list:sub((select(2, read_header(list))))
    async.give_way()
  end
  local rest = Reply:to_wire(tables.merge(reply, { [field] = codec.null }), method.reveal)
  return codec.join(rest, table.concat(parts))
end

return pieces
