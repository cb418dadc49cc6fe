--- Checks a sink that is being registered, and fills in what it leaves out.
local duration = require("util.duration")
local event = require("schema.event")
local schema = require("schema")
local state = require("server.state")
local tables = require("util.tables")
local topics = require("server.events.topics")

local MOST_NAME, LEAST_SECRET, MOST_FILES, MOST_BYTES = 64, 16, 1000, 256 * 1024

local RESERVED_HEADERS = tables.set({
  "connection",
  "content-length",
  "content-type",
  "transfer-encoding",
  "upgrade",
  "x-drover-signature",
  "x-drover-timestamp",
})

---@type table<string, fun(sink: table, db: server.Db): string?>
local BY_TYPE = {}

function BY_TYPE.webhook(sink)
  local place, problem = require("server.sinks.webhook").split_url(sink.URL)
  if not place then
    return problem
  elseif sink.Secret ~= "" and #sink.Secret < LEAST_SECRET then
    return ("Secret must have at least %d bytes"):format(LEAST_SECRET)
  elseif sink.Timeout < duration.MILLISECOND or sink.Timeout > 10 * duration.MINUTE then
    return "Timeout must be from 1ms to 10m"
  end
  for name, value in tables.sorted(sink.Headers) do
    if not name:find("^[%w_-]+$") or value:find("%c") or RESERVED_HEADERS[name:lower()] then
      return ("cannot send the header %q"):format(name)
    end
  end
  if sink.CACert ~= "" then
    local trusted, unusable = require("tls.registry").trusting(sink.CACert)
    return not place.secure and "CACert needs an https URL"
      or not trusted and "CACert: " .. unusable
      or trusted and not trusted.authorities[1] and "CACert holds no certificate"
      or nil
  end
end

function BY_TYPE.file(sink, db)
  -- A name that ends in a number could be one that another file is rotated to.
  if not sink.File:find("^%w[%w._-]*$") or sink.File:find("%.%d+$") or #sink.File > 2 * MOST_NAME then
    return "File must be a plain name such as events.ndjson, with no directory and no number as its ending"
  elseif sink.MaxFiles > MOST_FILES then
    return ("MaxFiles must be at most %d"):format(MOST_FILES)
  end
  for _, name in ipairs(state.sinks.names(db)) do
    if name ~= sink.Name and assert(state.sinks.get(db, name)).File == sink.File then
      return ("the sink %q writes to %s already"):format(name, sink.File)
    end
  end
end

function BY_TYPE.script(sink, db)
  return select(2, require("server.sinks.script").find(db, sink.Script))
end

---@param sink table
---@return string? problem
local function check_topics(sink)
  local wanted, problem = event.parse_topics(sink.Topics)
  for name in tables.sorted(wanted) do
    if name ~= "*" and not topics.by_name[name] then
      return ("%q is not a topic; there are %s"):format(name, table.concat(tables.keys(topics.by_name), ", "))
    end
  end
  return problem
end

---@param db server.Db
---@param sink table
---@return string? problem
return function(db, sink)
  if not sink.Name:find("^[%w_-]+$") or #sink.Name > MOST_NAME then
    return ("Name must be 1 to %d letters, digits, dashes and underscores"):format(MOST_NAME)
  elseif not BY_TYPE[sink.Type] then
    return ("Type must be one of %s"):format(table.concat(tables.keys(BY_TYPE), ", "))
  elseif #schema.type("Sink"):pack(sink) > MOST_BYTES then
    return ("it is larger than %d KiB"):format(MOST_BYTES // 1024)
  end
  for _, field in ipairs(schema.get("Sink").fields) do
    local value = sink[field.name]
    local given = value and value ~= "" and value ~= 0 and (type(value) ~= "table" or next(value))
    if given and field.of and field.of ~= sink.Type then
      return ("%s is for a sink of the type %s"):format(field.name, field.of)
    elseif not given and field.usual and field.of == sink.Type then
      sink[field.name] = field.usual
    end
  end
  sink.Namespace = sink.Namespace ~= "" and sink.Namespace or "*"
  if sink.Namespace ~= "*" and not db:get(state.keys.namespaces(sink.Namespace)) then
    return ("there is no namespace %q"):format(sink.Namespace)
  end
  return check_topics(sink) or BY_TYPE[sink.Type](sink, db)
end
