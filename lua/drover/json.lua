--- JSON, with exact integers.
local json = require("json")

return { encode = json.encode, decode = json.decode, array = json.array, null = json.null }
