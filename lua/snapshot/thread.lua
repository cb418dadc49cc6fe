--- A thread that makes one call to `snapshot.archive`, and sends back its results.
local json = require("json")

---@param call string a JSON list: the function's name, and its arguments
return function(call)
  local words = json.decode(call)
  local result, detail = require("snapshot.archive")[words[1]](table.unpack(words, 2))
  assert(require("core.thread").parent):send(json.encode({ result = result, detail = detail }))
end
