local EXAMPLES = {
  hcl = [[
# A node joins a pool with `node_pool` in its client block, and a job with `node_pool` at its top.
node_pool "example" {
  description = "Example node pool"

  # For people and tools; the scheduler does not read it.
  meta {
    team = "platform"
  }
}
]],
  json = [[
{
  "Name": "example",
  "Description": "Example node pool",
  "Meta": {
    "team": "platform"
  }
}
]],
}

return require("cmd.lib.example")("node pool", "pool.nomad", EXAMPLES)
