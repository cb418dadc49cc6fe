--- This machine's addresses, as templates see them.
local files = require("util.files")
local ip = require("util.ip")
local sys = require("core.sys")
local tables = require("util.tables")

local machine = {}

---@class sockaddr.Address
---@field name string of the interface
---@field bytes string
---@field bits integer length of the network's prefix
---@field default boolean its interface has the default route

--- Those of the interfaces that are up, each interface's together.
---@return sockaddr.Address[]
function machine.addresses()
  -- A route to anywhere, through a gateway.
  local default = (files.read("/proc/net/route") or ""):match("\n(%S+)\t00000000\t0*[1-9A-F]")
  local names, by_name, found = {}, {}, {}
  for _, each in ipairs(sys.interfaces() or {}) do
    if not by_name[each.name] then
      names[#names + 1], by_name[each.name] = each.name, {}
    end
    local bytes = assert(ip.parse(each.address))
    table.insert(
      by_name[each.name],
      { name = each.name, bytes = bytes, bits = each.bits, default = each.name == default }
    )
  end
  for _, name in ipairs(names) do
    tables.extend(found, by_name[name])
  end
  return found
end

return machine
