std = "lua54"
max_line_length = false -- stylua owns line length
self = false
ignore = { "21[12]/_.*" }
files["core/script/types"] = { unused_args = false, ignore = { "211", "241" } }
