--- Sprig, the function library that Nomad's templates and `-t` offer. docs/templates.md lists what is left out.
local tables = require("util.tables")

---@type table<string, fun(...: any): any>
local sprig = tables.merge(
  require("template.sprig.basic"),
  require("template.sprig.text"),
  require("template.sprig.encodings"),
  require("template.sprig.keys"),
  require("template.sprig.versions"),
  require("template.sprig.collections"),
  require("template.sprig.numbers"),
  (require("template.sprig.time"))
)

-- Here every function fails on bad input, as Sprig's `must` forms do.
for name in
  ([[append push prepend first rest last initial reverse uniq without has compact slice chunk merge mergeOverwrite deepCopy
  toJson toPrettyJson toRawJson regexMatch regexFind regexFindAll regexReplaceAll regexReplaceAllLiteral regexSplit
  dateModify]]):gmatch("%S+")
do
  sprig["must" .. name:gsub("^%l", string.upper)] = assert(sprig[name])
end

for alias, name in
  ([[trimall trimAll tuple list osBase base osClean clean osDir dir osExt ext osIsAbs isAbs typeIsLike typeIs
  must_date_modify dateModify]]):gmatch("(%S+)%s+(%S+)")
do
  sprig[alias] = assert(sprig[name])
end

return sprig
