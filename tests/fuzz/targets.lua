--- Every target, by name. `tests.fuzz.campaign` says what one is.
local tables = require("util.tables")

return tables.merge(
  require("tests.fuzz.targets.codec"),
  require("tests.fuzz.targets.hcl"),
  require("tests.fuzz.targets.http"),
  require("tests.fuzz.targets.keys"),
  require("tests.fuzz.targets.peers"),
  require("tests.fuzz.targets.storage"),
  require("tests.fuzz.targets.templates"),
  (require("tests.fuzz.targets.text"))
)
