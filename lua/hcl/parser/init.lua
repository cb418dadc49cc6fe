--- Parses HCL's native syntax. Every function raises a diagnostic at the first mistake.
local cursor = require("hcl.parser.cursor")
local diagnostic = require("hcl.diagnostic")
local expression = require("hcl.parser.expression")
local template = require("hcl.parser.template")

local parser = {}

--- An attribute (it has `expression`) or a block (it has `labels` and `body`). The span is that of its name.
---@class hcl.Item: hcl.Span
---@field name string
---@field expression? hcl.Expression
---@field labels? string[]
---@field body? hcl.Body

--- The items in order; the span runs from brace to brace. A body in JSON has no items until a schema says
--- which of its properties are blocks: read any body through hcl.content.
---@class hcl.Body: hcl.Span
---@field json? hcl.Expression
---@field [integer] hcl.Item

local NO_LABELS = {}

---@param tokens hcl.Cursor
---@return string[]
local function parse_labels(tokens)
  local labels = NO_LABELS
  while tokens.kind == "name" or tokens.kind == "string" or tokens.kind == "open_quote" do
    labels = labels == NO_LABELS and {} or labels
    if tokens.kind == "open_quote" then
      local label = template.parse(tokens, expression)
      if label.kind ~= "literal" then
        local message =
          "Invalid string literal: a label cannot be interpolated. A dynamic block can compute its labels."
        diagnostic.raise(tokens.source, label, message)
      end
      labels[#labels + 1] = label.value
    else
      labels[#labels + 1] = tokens.kind == "name" and tokens:token() or tokens:token():sub(2, -2)
      tokens:advance()
    end
  end
  return labels
end

---@param tokens hcl.Cursor
---@param opener? hcl.Span  the brace of the block that holds the item
local function refuse_item(tokens, opener)
  if tokens.kind == "eof" then
    diagnostic.raise(tokens.source, opener, 'Unclosed configuration block: this "{" has no matching "}".')
  elseif tokens.kind == "string" or tokens.kind == "open_quote" then
    local problem = diagnostic.new(tokens.source, tokens, "Invalid argument name: names must not be quoted.")
    problem.hint = require("hcl.rewrite").quoted_name(tokens.source, tokens.from, opener)
    error(problem, 0)
  end
  cursor.fail(tokens, "Argument or block definition required", "a name")
end

---@param tokens hcl.Cursor
---@param item hcl.Item
---@param opener? hcl.Span
local function end_line(tokens, item, opener)
  if tokens.kind ~= "newline" and tokens.kind ~= "eof" then
    local summary = item.body and "Missing newline after block definition" or "Missing newline after argument"
    local problem = cursor.mismatch(tokens, summary, "a new line")
    problem.hint = require("hcl.rewrite").crowded_line(tokens.source, tokens.from, opener)
    error(problem, 0)
  end
end

local parse_item

---@param tokens hcl.Cursor
---@param body hcl.Body
---@param opener? hcl.Span  nil for the whole file
local function parse_items(tokens, body, opener)
  local closer, attributes = opener and "}" or "eof", {}
  while tokens.kind ~= closer do
    if tokens.kind == "newline" then
      tokens:advance()
    else
      local item = parse_item(tokens, opener)
      if item.expression then
        local earlier = attributes[item.name]
        if earlier then
          local line = tokens.source:position(earlier.from)
          diagnostic.raise(
            tokens.source,
            item,
            'Attribute redefined: "%s" is already set on line %d.',
            item.name,
            line
          )
        end
        attributes[item.name] = item
      end
      end_line(tokens, item, opener)
      body[#body + 1] = item
    end
  end
end

---@param tokens hcl.Cursor  on the "{"
---@return hcl.Body
local function parse_block_body(tokens)
  local body = { from = tokens.from, to = tokens.from }
  local outer = cursor.enter(tokens, false)
  tokens:advance()
  if tokens.kind == "newline" or tokens.kind == "eof" or tokens.kind == "}" then
    parse_items(tokens, body, body)
  else
    body[1] = parse_item(tokens, body)
    if body[1].body or tokens.kind ~= "}" then
      local message =
        "Invalid single-argument block definition: a block on one line holds one argument and nothing else."
      local problem = diagnostic.new(tokens.source, body[1].body and body[1] or tokens, message)
      problem.hint = require("hcl.rewrite").one_line_block(tokens.source, body)
      error(problem, 0)
    end
  end
  body.to = tokens.to
  cursor.leave(tokens, outer)
  tokens:advance()
  return body
end

---@param tokens hcl.Cursor
---@param opener? hcl.Span
---@return hcl.Item
function parse_item(tokens, opener)
  if tokens.kind ~= "name" then
    refuse_item(tokens, opener)
  end
  local name, from, to = tokens:token(), tokens.from, tokens.to
  tokens:advance()
  if tokens.kind == "=" then
    tokens:advance()
    return { name = name, from = from, to = to, expression = expression(tokens) }
  end
  local labels = parse_labels(tokens)
  if tokens.kind ~= "{" then
    local problem = #labels > 0 and cursor.mismatch(tokens, "Invalid block definition", '"{"')
      or cursor.mismatch(tokens, "Argument or block definition required", '"=" or "{"')
    problem.hint = require("hcl.rewrite").item_head(tokens.source, from, opener)
    error(problem, 0)
  end
  local item = { name = name, from = from, to = to, labels = labels }
  local ok, body = diagnostic.catch(parse_block_body, tokens)
  if not ok then
    body.path = require("hcl.report").heading(item) .. (body.path and " > " .. body.path or "")
    error(body, 0)
  end
  item.body = body
  return item
end

---@param source hcl.Source
---@return hcl.Body
function parser.file(source)
  source:survey(false)
  local body = { from = 1, to = 1 }
  parse_items(cursor.new(source), body)
  return body
end

--- Parses a file in the native syntax or, if it starts with a brace, in JSON.
---@param source hcl.Source
---@return hcl.Body
function parser.either_syntax(source)
  if require("hcl.source").is_json(source) then
    return { json = require("hcl.json").parse(source), from = 1, to = 1 }
  end
  return parser.file(source)
end

--- Parses text that is one expression and nothing else.
---@param source hcl.Source
---@return hcl.Expression
function parser.expression(source)
  local tokens = cursor.new(source)
  tokens.multiline = true
  local node = expression(tokens)
  cursor.expect(tokens, "eof", "Extra characters after expression", "nothing more")
  return node
end

--- Parses text that is one template, with no quotes around it.
---@param source hcl.Source
---@return hcl.Expression
function parser.template(source)
  return template.parse(cursor.new(source, true), expression)
end

return parser
