-- Gives each serial port to one task at a time. A job asks with `device "serial" {}`, and finds it at $SERIAL_PORT.
---@type drover.DevicePlugin
return {
  name = "serial",
  api = 1,
  kind = "device",
  summary = "Offers serial ports.",
  config = {
    ports = { type = "list", default = { "/dev/ttyUSB0", "/dev/ttyUSB1" }, doc = "Where to look." },
    baud = { type = "integer", default = 115200, doc = "For constraints on ${device.attr.baud}." },
  },
  hooks = {
    fingerprint = function(ctx)
      local devices = {}
      for _, path in ipairs(ctx.config.ports) do
        if assert(drover.run({ "test", "-c", path })).code == 0 then
          local attributes = { baud = ctx.config.baud }
          devices[#devices + 1] =
            { id = path, vendor = "generic", type = "serial", model = "tty", attributes = attributes }
        end
      end
      return devices
    end,
    reserve = function(ids)
      local devices = {}
      for position, path in ipairs(ids) do
        devices[position] = { source = path }
      end
      return { env = { SERIAL_PORT = table.concat(ids, ",") }, devices = devices }
    end,
  },
}
