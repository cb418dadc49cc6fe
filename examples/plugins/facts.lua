-- Offers the KEY=VALUE lines of a file as attributes, such as ${attr.facts.rack}.
---@type drover.FingerprinterPlugin
return {
  name = "facts",
  api = 1,
  kind = "fingerprinter",
  summary = "Reads attributes from a file.",
  config = { path = { type = "string", default = "/etc/machine-info", doc = "The file." } },
  hooks = {
    fingerprint = function(ctx)
      local file <close>, problem = io.open(ctx.config.path)
      if not file then
        return nil, problem
      end
      local attributes = {}
      for line in file:lines() do
        local key, value = line:match('^([%w_]+)="?(.-)"?$')
        if key then
          attributes["facts." .. key:lower()] = value
        end
      end
      return attributes
    end,
  },
}
