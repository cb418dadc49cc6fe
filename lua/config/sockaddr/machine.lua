--- This machine's addresses, as templates see them.
local files = require("util.files")
local ip = require("util.ip")
local sys = require("core.sys")

local machine = {}

---@class sockaddr.Address
---@field name string of the interface
---@field bytes string
---@field bits integer length of the network's prefix
---@field loopback boolean
---@field default boolean its interface has the default route

--- Only those of interfaces that are up.
---@return sockaddr.Address[]
function machine.addresses()
  local default = (files.read("/proc/net/route") or ""):match("\n(%S+)\t00000000\t")
  local found = {}
  for position, each in ipairs(sys.interfaces() or {}) do
    found[position] = {
      name = each.name,
      bytes = assert(ip.parse(each.address)),
      bits = each.bits,
      loopback = each.loopback,
      default = each.name == default,
    }
  end
  return found
end

return machine
