-- A hook is given only what its text can read, and cannot tell.
local Sandbox = require("scripting.sandbox")
local manifest = require("scripting.manifest")
local projection = require("scripting.projection")
local test = require("tests.lib.test")

local JOB = {
  ID = "web",
  Stop = false,
  Meta = { owner = "shop", tier = "1" },
  Ports = require("json").array({ { Label = "http", To = 80 } }),
  Groups = {
    { Name = "a", Count = 2, Tasks = { { Name = "t", Resources = { CPU = 1, MemoryMB = 2 } } } },
    { Name = "b", Count = 3, Tasks = { { Name = "u", Resources = { CPU = 3, MemoryMB = 4 } } } },
  },
}

local ECHO = string.dump(assert(load("return function() return function(...) return ... end end")))

local function part_for(body)
  local box = assert(require("core.sandbox").new(ECHO))
  box:budget(1000000000, 1 << 20)
  return (
    select(2, box:call(error, projection.shapes("return function(job, ctx) " .. body .. " end").job, JOB))
  )
end

test.case("fields and loops are followed, and words in strings and comments are not", function()
  test.equal(part_for(""), {})
  test.equal(part_for("f(job.ID, job . Stop, job.Gone, job.Meta.owner)"), {
    ID = "web",
    Stop = false,
    Meta = { owner = "shop" },
  })
  test.equal(
    part_for([===[f("job\"", 'job', [=[]] job]=], ctx.job, job.Meta[k]) -- job]===] .. "\r--[[\njob]]"),
    { Meta = JOB.Meta }
  )
  test.equal(
    part_for([[for _, g in ipairs(job.Groups) do
      for _, t in pairs(g.Tasks or {}) do f(g.Count * t.Resources.CPU) end
    end]]),
    {
      Groups = {
        { Count = 2, Tasks = { { Resources = { CPU = 1 } } } },
        { Count = 3, Tasks = { { Resources = { CPU = 3 } } } },
      },
    }
  )
end)

--- Everything that the body shows, when a hook has it.
local function shown(body, padding, parameter)
  local source = ([[
    local json, pairs_, kept = require("drover.json"), next, nil
    local function show(value) print(json.encode({ value })) end
    return { name = "s", api = 1, hooks = { validate_job = function(%s) %s
    end } }%s]]):format(parameter or "job", body, padding)
  local sandbox = Sandbox.new(assert(manifest.compile(source, {})))
  local logs = {}
  for round = 1, 2 do
    local result = sandbox:call("validate_job", JOB, {}, {})
    logs[round] = { result.logs, result.failure }
  end
  sandbox:close()
  assert(logs[2][1][1], logs[2][2])
  return logs
end

--- Makes a script too long to be read for what it needs.
local PADDING = (" "):rep(40000)

test.case("a hook sees what it would see of the whole subject", function()
  assert(next(projection.shapes("return x")) and not next(projection.shapes("return x" .. PADDING)))
  for _, body in ipairs({
    "show(job)",
    "show(job.Meta)",
    "show(job['ID'])",
    "show(job.ID:upper())",
    "show(#job.Groups)",
    "show(job.Groups[2].Name)",
    "show(rawget(job, 'Meta'))",
    "show((job).Meta)",
    "show({ job })",
    "show(kept or 0) kept = job",
    "show(kept or 0) kept = job.Groups",
    "local function f() return job end show(f())",
    "local x = 1. job.Meta.owner = x show(x)",
    "local x = 1. job.Meta.owner = job.Meta.tier show(x .. job.ID)",
    "show('' ..job.ID)",
    "::here:: job.Meta.more = 1 show(job.Meta.more)",
    "--[==[ ]] ]==] show(job)",
    "-- a note\rshow(job)",
    "--[ not long\nshow(job)",
    "show('\\\\') show(job) show('')",
    "show('\\z\n  ') show(job)",
    "function job.Meta.f() end show(1)",
    "function job.Meta:f() return self.tier end show(job.Meta:f())",
    "function job:f() return self.ID end show(job:f())",
    "for _, g in ipairs(job.Groups) do show(g) end",
    "for _, v in pairs(job) do end show(job.Meta.tier) for _, v in pairs(job) do end",
    "show(job.Meta.tier) for _, v in pairs(job) do end",
    "for _, g in ipairs(job.Groups) do show(g.Name) end show(job.Groups[1])",
    "for _, g in ipairs(job.Groups) do show(g.Name) end for _, h in ipairs(job.Groups) do show(h.Count) end",
    "for _, g in ipairs(job.Groups) do for _, g in ipairs(g.Tasks) do show(g.Name) end end",
    "for _, job in ipairs(job.Groups) do show(job.Name) end",
    "for _, g in ipairs(job.Groups) do local h = g show(h.Count) end",
    "for _, g in ipairs(job.Groups or job.Meta) do show(g.Count) end",
    "local n = 0 for k in pairs(job.Meta) do n = n + #k end show(n)",
    "local n = 0 for k, v in pairs(job) do n = n + #k end show(n)",
    "for _, v in pairs(job) do end show(job.Meta.owner)",
    "for _, g in pairs_, job.Groups do show(g.Count) end",
    "for _, g in show(job.Groups) or next, {} do end",
    "local function ipairs(t) show(t) return next, {} end for _, g in ipairs(job.Groups) do end",
    "local pairs = function(t) show(t) return next, {} end for _, g in pairs(job.Groups) do end",
    "_ENV.ipairs = function(t) show(t) return next, {} end for _, g in ipairs(job.Groups) do end",
    "for _, pairs in next, { function(t) show(t) return next, {} end } do for _, g in pairs(job) do end end",
    "getmetatable(json.array()).__index = function(list) show(list) end show(job.Ports.n)",
  }) do
    test.equal(shown(body, ""), shown(body, PADDING), body)
  end
  test.equal(shown("show(ID)", "", "_ENV")[1][1], { '["web"]' })
  test.equal(shown("show((...).ID)", "", "...")[1][1], { '["web"]' })
end)

test.case("so do hooks that are made at random", function()
  local FORMS = {
    "show(@.Name)",
    "show(@.Name)",
    "show(type(@.Count))",
    "show(@)",
    "show(#@)",
    "show(@[1])",
    "@.Name = 1",
    "@.Tasks = nil",
    "local $ = @ &",
    "if @.Count then & end",
    "& &",
    "& & &",
    "for _, $ in ipairs(@) do & end",
    "for _, $ in ipairs(@ or {}) do & & end",
    "for _, $ in pairs(@) do show(0) end",
    "for $ in ipairs(@) do & end",
    "pcall(function() & end)",
    "pcall(function($) & end, @)",
    "for $ = 1, 2. do & end",
    "--[[ job ]] &",
  } -- stylua: ignore
  local NAMES, FIELDS = { "job", "g", "t" }, { "", "", ".Groups", ".Groups", ".Tasks", ".Resources" }
  local function any(list)
    return list[math.random(#list)]
  end
  local function statement(depth)
    local form = FORMS[math.random(depth > 3 and 3 or #FORMS)]
    return (
      form:gsub("[@$&]", function(hole)
        return hole == "&" and statement(depth + 1) or any(NAMES) .. (hole == "@" and any(FIELDS) or "")
      end)
    )
  end
  math.randomseed(8)
  for _ = 1, 500 do
    local body = ("show(0) for _, g in ipairs(job.Groups) do for _, t in ipairs(g.Tasks) do %s end end"):format(
      statement(1)
    )
    test.equal(shown(body, ""), shown(body, PADDING), body)
  end
end)

test.case("a script that keeps failing is not read again for each call", function()
  local source = 'return { name = "s", api = 1, hooks = { validate_job = function(job) error("no") end } }'
  local sandbox, shapes, readings = Sandbox.new(assert(manifest.compile(source, {}))), projection.shapes, 0
  rawset(projection, "shapes", function(text)
    readings = readings + 1
    return shapes(text)
  end)
  for _ = 1, 3 do
    sandbox:call("validate_job", JOB, {}, {})
  end
  rawset(projection, "shapes", shapes)
  test.equal(readings, 1)
end)

test.case("what a hook cannot read is not copied", function()
  local source =
    'return { name = "s", api = 1, hooks = { validate_job = function(job) print(job.ID) end } }%s'
  local function logs(padding)
    local sandbox = Sandbox.new(assert(manifest.compile(source:format(padding), {})))
    local result = sandbox:call("validate_job", { ID = "web", Uncopyable = print }, {}, {})
    sandbox:close()
    return result.failure or result.logs
  end
  test.equal({ logs(""), logs(PADDING) }, { { "web" }, "its input could not be copied" })
end)

return test.run()
