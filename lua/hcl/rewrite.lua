--- Hints for syntax that HCL 1 allowed and job files no longer do: each shows the user's own text, rewritten.
--- A function returns nil when it cannot tell what was meant.
local diagnostic = require("hcl.diagnostic")

local rewrite = {}

local MOST_BYTES, MOST_LINES = 8192, 30

---@param text string
---@return string? hint
local function hint(text)
  local lines = {}
  for line in text:gmatch("[^\n]+") do
    lines[#lines + 1] = "  " .. line
  end
  if #lines > MOST_LINES then
    lines = { table.concat(lines, "\n", 1, MOST_LINES), "  ..." }
  end
  return "Write it like this:\n" .. table.concat(lines, "\n")
end

---@param source hcl.Source
---@param from integer
---@return hcl.Expression? key  of the one item that starts at `from`, read in the old syntax
---@return hcl.Expression? node
---@return hcl.Source excerpt   which their offsets refer to
local function read_old(source, from)
  local excerpt = { name = source.name, text = source.text:sub(from, from + MOST_BYTES) }
  local ok, key, node = diagnostic.catch(require("hcl.legacy.parser").item, excerpt)
  return ok and key or nil, ok and node or nil, excerpt
end

---@param name string
---@return boolean
local function is_name(name)
  return name:find("^[%a_][%w_-]*$") ~= nil
end

---@param object hcl.Expression
---@return boolean
local function fits_block(object)
  for i = 1, #object, 2 do
    if not is_name(object[i].value) then
      return false
    end
  end
  return true
end

local write_item

---@param node hcl.Expression
---@param source hcl.Source
---@param indent string
---@param in_block? boolean  an object's members are a block's items
---@return string
local function write_value(node, source, indent, in_block)
  local parts = {}
  if node.kind == "object" then
    for i = 1, #node, 2 do
      parts[#parts + 1] = indent
        .. "  "
        .. write_item(node[i], node[i + 1], source, indent .. "  ", in_block)
        .. "\n"
    end
    return #parts == 0 and "{}" or "{\n" .. table.concat(parts) .. indent .. "}"
  elseif node.kind == "tuple" then
    for i, element in ipairs(node) do
      parts[i] = write_value(element, source, indent)
    end
    return "[" .. table.concat(parts, ", ") .. "]"
  end
  return (source.text:sub(node.from, node.to):gsub("^(%-?)%.", "%10."))
end

---@param key hcl.Expression
---@param node hcl.Expression
---@param source hcl.Source
---@param indent string
---@param in_block? boolean
---@param as_block? boolean  even if it was written with "="
---@return string
function write_item(key, node, source, indent, in_block, as_block)
  local head = is_name(key.value) and key.value or source.text:sub(key.from, key.to)
  if not (in_block and node.kind == "object" and (as_block or not key.assigned)) then
    return head .. " = " .. write_value(node, source, indent)
  end
  while node.label do
    head, node = ("%s %s"):format(head, diagnostic.quote(node[1].value)), node[2]
  end
  if not fits_block(node) then
    return head .. " = " .. write_value(node, source, indent)
  end
  return head .. " " .. write_value(node, source, indent, true)
end

--- Rewrites the item that starts at `from`.
---@param source hcl.Source
---@param from integer
---@param in_block boolean
---@return string?
local function rewrite_item(source, from, in_block)
  local key, node, excerpt = read_old(source, from)
  return key and node and hint(write_item(key, node, excerpt, "", in_block))
end

--- Rewrites the whole block whose brace is at `opener`.
---@param source hcl.Source
---@param opener hcl.Span
---@return string?
local function rewrite_block(source, opener)
  local before = source.text:sub(math.max(opener.from - 200, 1), opener.from - 1)
  return rewrite_item(source, opener.from - #before:match("[^\n{]*$"), true)
end

--- `"name" = 1` or `"name" { }` in a block.
---@param source hcl.Source
---@param from integer
---@param opener? hcl.Span
---@return string?
function rewrite.quoted_name(source, from, opener)
  local key = read_old(source, from)
  if key and not is_name(key.value) then
    return opener and rewrite_block(source, opener)
  end
  return rewrite_item(source, from, true)
end

--- `a.b = 1` in a block.
rewrite.item_head = rewrite.quoted_name

--- Commas between a block's items, several on one line, or a closing brace after the last.
---@param source hcl.Source
---@param from integer  of what should have been a new line
---@param opener? hcl.Span
---@return string?
function rewrite.crowded_line(source, from, opener)
  if source.text:find("^,[ \t]*\n", from) then
    return "Remove the comma."
  end
  return opener and rewrite_block(source, opener)
end

--- `a { b { } }` or `a { b = 1, c = 2 }`.
rewrite.one_line_block = rewrite_block

--- `name { }` inside `{ }` on the right of an "=".
---@param source hcl.Source
---@param key hcl.Span
---@return string?
function rewrite.block_in_object(source, key)
  return rewrite_item(source, key.from, false)
end

--- `name { }` where `name = { }` is needed.
---@param source hcl.Source
---@param item hcl.Item
---@return string?
function rewrite.block_as_attribute(source, item)
  return rewrite_item(source, item.from, false)
end

--- `name = { }` or `name = [{ }, { }]` where blocks are needed.
---@param source hcl.Source
---@param item hcl.Item
---@return string?
function rewrite.attribute_as_block(source, item)
  local key, node, excerpt = read_old(source, item.from)
  local blocks = {}
  for i, object in ipairs(node and node.kind == "tuple" and node or { node }) do
    blocks[i] = key and object.kind == "object" and write_item(key, object, excerpt, "", true, true) or nil
  end
  return blocks[1] and hint(table.concat(blocks, "\n"))
    or ("Write it as %s { ... }, with no equals sign."):format(item.name)
end

return rewrite
