--- A program on a pseudo-terminal of its own, which is also its controlling terminal.
local async = require("async")
local file = require("core.file")
local process = require("process")
local test = require("tests.lib.test")

local Terminal = {}
Terminal.__index = Terminal

--- It ends with the case.
function Terminal.open(args, env, columns)
  local reader, writer, path = assert(file.terminal())
  reader:window(24, columns or 100)
  local self = setmetatable({ writer = writer, output = "", seen = 0 }, Terminal)
  -- Reading fails while nobody has the other side open.
  local held = assert(file.open(path, "append"))
  local script = 'terminal=$1; shift; exec setsid -c "$@" <>"$terminal" >&0 2>&0'
  self.child = assert(process.spawn({ "sh", "-c", script, "sh", path, table.unpack(args) }, { env = env }))
  local listener = async.spawn(function()
    local source = process.reader(reader)
    for bytes in source.read, source do
      self.output = self.output .. bytes
    end
  end)
  test.cleanup(function(failed)
    self.child:signal("SIGKILL")
    listener:cancel()
    listener:join()
    for _, each in ipairs({ held, reader, writer }) do
      each:close()
    end
    if failed then
      print("# " .. table.concat(self:screen(), "\n# "))
    end
  end)
  return self
end

function Terminal:type(bytes)
  assert(self.writer:write(bytes) == #bytes)
end

--- Waits for some text after what was last waited for, and returns all up to its end.
function Terminal:expect(text)
  local _, last = table.unpack(test.wait_for(test.show(text), function()
    local found = { self.output:find(text, self.seen + 1, true) }
    return found[1] and found
  end))
  local passed = self.output:sub(self.seen + 1, last)
  self.seen = last
  return passed
end

--- The lines that a user would see, and the cursor's row and column.
function Terminal:screen()
  local rows, row, column, at = { {} }, 1, 1, 1
  while at <= #self.output do
    local count, order, after = self.output:match("^\27%[([%d?;]*)(%a)()", at)
    local character = self.output:match("^" .. utf8.charpattern, at) or "?"
    at = after or at + #character
    if order == "A" then
      row = row - tonumber(count)
    elseif order == "G" then
      column = tonumber(count)
    elseif order == "J" then
      rows = table.move(rows, 1, row, 1, {})
      rows[row] = table.move(rows[row], 1, column - 1, 1, {})
    elseif character == "\r" or character == "\n" then
      row, column = row + (character == "\n" and 1 or 0), 1
      rows[row] = rows[row] or {}
    elseif not order then
      rows[row][column], column = character, column + 1
    end
  end
  for position, cells in ipairs(rows) do
    rows[position] = table.concat(cells)
  end
  return rows, row, column
end

return Terminal
