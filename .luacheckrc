std = "lua54"
max_line_length = false -- stylua owns line length
self = false
ignore = { "21[12]/_.*" }
files["examples"] = { read_globals = { "client", "drover", "arg" } }
files["lua/plugins/nvidia.lua"] = { read_globals = { "drover" } }
files["core/script/types"] = { unused_args = false, ignore = { "211", "241" } }
