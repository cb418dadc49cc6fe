---@meta core.dump
--- Reads snapshots and a stopped server's files. It blocks, and a visitor may not wait. Lock the directory first.
local dump = {}

---@alias core.RowVisitor fun(key: string, value: string?)

---@param fd integer of a state file
---@param visit core.RowVisitor
---@return integer? index, string? problem
function dump.snapshot(fd, visit) end

---@param fd integer of a state file
---@param path string a new file
---@param tables string a byte for each table that is left out
---@return integer? ok, string? problem
function dump.copy_without(fd, path, tables) end

---@param directory string
---@param visit core.RowVisitor
---@return integer? index, string? problem
function dump.state(directory, visit) end

---@param directory string
---@param visit core.RowVisitor? gets each effect; a delete has no value
---@param finish fun(index: integer, term: integer, kind: integer)? after the effects of each entry
---@return integer? first, integer|string last
function dump.log(directory, visit, finish) end

return dump
