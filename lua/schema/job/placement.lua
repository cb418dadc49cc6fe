--- The blocks that steer a job towards some nodes and away from others.
local record = require("schema.job.declare").record

record("Constraint", {
  doc = "A condition that a node must meet.",
  { "LTarget", "string", hcl = "attribute", doc = "Left side, such as `${attr.kernel.name}`." },
  { "RTarget", "string", hcl = "value", doc = "Right side." },
  {
    "Operand",
    "string",
    hcl = "operator",
    doc = "`=` (if not set), `!=`, `<`, `<=`, `>`, `>=`, `is_set`, `is_not_set`, `set_contains_all`, `set_contains_any`, or a name below.",
  },
  {
    "Version",
    "string",
    only = "file",
    hcl = "version",
    doc = "Operator and value in one: a range such as `>= 1.2, < 2`.",
  },
  {
    "Semver",
    "string",
    only = "file",
    hcl = "semver",
    doc = "As `version`, ordering pre-releases as SemVer 2.0 does.",
  },
  {
    "Regexp",
    "string",
    only = "file",
    hcl = "regexp",
    doc = "Operator and value in one: a regular expression.",
  },
  {
    "SetContains",
    "string",
    only = "file",
    hcl = "set_contains",
    doc = "Operator and value in one: items that a comma-separated attribute must all have.",
  },
  {
    "DistinctHosts",
    "bool",
    only = "file",
    hcl = "distinct_hosts",
    doc = "At most one allocation on a node.",
  },
  {
    "DistinctProperty",
    "string",
    only = "file",
    hcl = "distinct_property",
    doc = "At most `value` allocations (or one) for each value of this attribute.",
  },
  {
    "SetContainsAll",
    "string",
    only = "file",
    hcl = "set_contains_all",
    doc = "Has no effect; use `operator`.",
  },
  {
    "SetContainsAny",
    "string",
    only = "file",
    hcl = "set_contains_any",
    doc = "Has no effect; use `operator`.",
  },
  { "IsSet", "string", only = "file", hcl = "is_set", doc = "Has no effect; use `operator`." },
  { "IsNotSet", "string", only = "file", hcl = "is_not_set", doc = "Has no effect; use `operator`." },
})

record("Affinity", {
  doc = "A condition that makes a node more or less attractive.",
  { "LTarget", "string", hcl = "attribute", doc = "Left side, such as `${meta.rack}`." },
  { "RTarget", "string", hcl = "value", doc = "Right side." },
  {
    "Operand",
    "string",
    hcl = "operator",
    doc = "`=` (if not set), `!=`, `<`, `<=`, `>`, `>=`, or a name below.",
  },
  {
    "Weight",
    "int",
    hcl = "weight",
    nullable = true,
    default = 50,
    doc = "From -100 (avoid) to 100 (prefer), but not 0.",
  },
  {
    "Version",
    "string",
    only = "file",
    hcl = "version",
    doc = "Operator and value in one, as in a constraint.",
  },
  { "Semver", "string", only = "file", hcl = "semver", doc = "Likewise." },
  { "Regexp", "string", only = "file", hcl = "regexp", doc = "Likewise." },
  { "SetContains", "string", only = "file", hcl = "set_contains", doc = "Likewise." },
  {
    "SetContainsAll",
    "string",
    only = "file",
    hcl = "set_contains_all",
    doc = "The same as `set_contains`.",
  },
  {
    "SetContainsAny",
    "string",
    only = "file",
    hcl = "set_contains_any",
    doc = "One of the items is enough.",
  },
})

record("SpreadTarget", {
  doc = "The share for one value of the attribute.",
  key = "Value",
  { "Value", "string", label = true },
  { "Percent", "uint", hcl = "percent", doc = "Share of the allocations." },
})

record("Spread", {
  doc = "Distributes allocations over the values of a node attribute, evenly unless there are targets.",
  key = "Attribute",
  { "Attribute", "string", hcl = "attribute", doc = "Such as `${node.datacenter}`." },
  {
    "Weight",
    "int",
    hcl = "weight",
    nullable = true,
    default = 50,
    doc = "From 1 to 100, against other preferences.",
  },
  { "SpreadTarget", "[]SpreadTarget", hcl = "target" },
})
