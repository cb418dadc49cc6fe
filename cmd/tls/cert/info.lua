--- drover tls cert info
local certificate = require("tls.certificate")
local ip = require("util.ip")
local pem_files = require("cmd.tls.pem_files")
local tables = require("util.tables")

return {
  summary = "Describe a certificate",
  usage = "<file>",
  help = "Prints the issuer, the expiry, the names and the addresses of the first certificate in a PEM file.",
  offline = true,
  run = function(_, args, cli)
    pem_files.describe(cli, "certificate", args[1], function(parsed)
      local addresses = tables.map(parsed.names[certificate.IP] or {}, function(address)
        return (#address == 4 or #address == 16) and ip.format(address) or "?"
      end)
      return { { "DNS Names", parsed.names[certificate.DNS] }, { "IP Addresses", addresses } }
    end)
  end,
}
