--- Runs the command that the arguments name.
---@param command string
---@param file string
---@param ... string
---@return integer status
return function(command, file, ...)
  assert(command == "lua" and file, "usage: drover lua FILE [ARG...]")
  arg = { [0] = file, ... } -- luacheck: ignore 121
  local folder = file:match("^(.*)/") or "."
  package.path = ("%s;%s/?.lua;./?.lua"):format(package.path, folder)
  return assert(loadfile(file, "t"))(...)
end
