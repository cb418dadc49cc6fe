local EXAMPLES = {
  hcl = [[
# The command line can give these instead, and wins.
# path      = "path/to/variable"
# namespace = "default"

# The items are encrypted together. Names of letters, digits and underscores are the easiest in templates.
items {
  key1 = "value 1"
  key2 = "value 2"
}
]],
  json = [[
{
  "Namespace": "default",
  "Path": "path/to/variable",
  "Items": {
    "key1": "value 1",
    "key2": "value 2"
  }
}
]],
}

return require("cmd.lib.example")("variable", "spec.nv", EXAMPLES)
