--- The code keeps to the layers of docs/architecture.md.
local files = require("util.files")
local process = require("process")
local tables = require("util.tables")
local test = require("tests.lib.test")

--- The commands that run an agent, or a part of one, or read its files.
local INSIDE = { "cmd.agent", "cmd.lib.dump", "cmd.operator.client_state", "cmd.operator.container_output" }

local function rules(heading)
  local found, page = {}, assert(files.read("docs/architecture.md"))
  for row in page:match("\n| These | " .. heading .. "[^\n]*\n[^\n]*\n(.-\n)\n"):gmatch("[^\n]+") do
    local cells = {}
    for cell in row:gmatch("([^|]+)|") do
      local names = {}
      for name in cell:gmatch("`(.-)`") do
        names[#names + 1] = name
      end
      cells[#cells + 1] = names
    end
    found[#found + 1] = cells
  end
  return found
end

--- The one of the names that a module is, or is beneath.
local function among(module, names)
  return tables.filter(names, function(name)
    return module == name or module:sub(1, #name) == name and module:find("^[./]", #name + 1)
  end)[1]
end

--- Each `{ user, used }` of the source.
local function uses()
  local found = {}
  local listing = assert(process.run({ "find", "core", "lua", "policies", "cmd", "-type", "f" })).stdout
  for path in listing:gmatch("[^\n]+") do
    local module = path:gsub("^lua/", ""):match("^(.*)%.lua$")
    local text = (module and not path:find("^core/") or path:find("%.[ch]$")) and assert(files.read(path))
      or ""
    for used in
      text:gsub("\n%s*%-%-[^\n]*", ""):gmatch(module and 'require%("([%w_.]+)' or '#include "(core/[^"]+)"')
    do
      found[#found + 1] = { module and module:gsub("/", ".") or path, used }
    end
  end
  return found
end

local function breaches(all)
  local found, only, never = {}, rules("Use only"), rules("Never use")
  for _, use in ipairs(all) do
    local user, used, broken = use[1], use[2], false
    for _, rule in ipairs(only) do
      local layer = among(user, rule[1])
      broken = broken or layer and not among(used, { layer, table.unpack(rule[2]) })
    end
    for _, rule in ipairs(among(user, INSIDE) and {} or never) do
      broken = broken or among(user, rule[1]) and among(used, rule[2]) and not among(used, rule[3])
    end
    found[#found + 1] = broken and user .. " uses " .. used or nil
  end
  return found
end

test.case("no module uses one that its layer may not", function()
  local all = uses()
  assert(#all > 3000, #all)
  test.equal(breaches(all), {})
end)

test.case("a breach of either table is found", function()
  local planted =
    { { "core/raft/x.c", "core/net/tls.h" }, { "policies.x", "util.x" }, { "cmd.job.run", "server" } }
  test.equal(#breaches(planted), 3)
  test.equal(breaches({ { "drivers.x", "client.disk" }, { "networks", "server" } }), {})
end)

return test.run()
