--- drover tls ca info
local certificate = require("tls.certificate")
local pem_files = require("cmd.tls.pem_files")

return {
  summary = "Describe a certificate authority",
  usage = "<file>",
  help = "Prints the name and the expiry of the first certificate in a PEM file, and the domains it may vouch for.",
  offline = true,
  run = function(_, args, cli)
    pem_files.describe(cli, "CA", args[1], function(parsed)
      return { { "Permitted DNS Domains", parsed.permitted[certificate.DNS] } }
    end)
  end,
}
