---@meta core.codec

---@class core.codec
---@field null lightuserdata JSON's null, the same value as `cjson.null`
---@field array_metatable table marks a list among untyped values
local codec = {}

--- What becomes of a record's absent fields: their zeros, nothing, or their defaults and then zeros.
---@alias core.Fill "zeros"|"sparse"|"defaults"

--- A compiled type; get one from `schema.type`. Encoding raises if a value does not fit the type.
---@class core.Type
local Type = {}

---@param kind string
---@param element core.Type?
---@return core.Type
function codec.type(kind, element) end

--- Stands for a value that is already packed, anywhere inside a value to encode.
---@param packed string
---@param changes table? fields of the record to replace; `null` removes one
---@return any
function codec.raw(packed, changes) end

--- One value of a packed map, still packed; nil if it is absent or null.
---@param packed string
---@param name string
---@return string?, string?
function codec.field(packed, name) end

--- One packed record with the fields of two, which must have none in common. Neither is looked into.
---@param first string
---@param second string
---@return string
function codec.join(first, second) end

--- Cuts a stream of bytes into whole msgpack values. As a `<close>` variable, it frees what it holds at once.
---@class core.Splitter
---@field feed fun(self: core.Splitter, bytes: string)
---@field next fun(self: core.Splitter): string?, string? nothing until more is fed; or nil and a fault

---@param limit integer the size of the largest value
---@return core.Splitter
function codec.splitter(limit) end

---@param json string
---@param indent string
---@return string
function codec.indent(json, indent) end

---@param fields { name: string, json: string?, default: string?, type: core.Type, omitempty: boolean?, secret: boolean? }[]
function Type:define(fields) end

--- Canonical msgpack, for the store: equal values give equal bytes.
---@param value any
---@param keep_zeros boolean? so that an explicit zero differs from an absent field
---@return string
function Type:pack(value, keep_zeros) end

---@param packed string
---@param fill core.Fill?
---@return any value, string? problem
function Type:unpack(packed, fill) end

--- msgpack for a peer: raw parts are cut down to the declared fields, and secrets are left out.
---@param value any
---@param reveal boolean? keep secrets
---@return string
function Type:to_wire(value, reveal) end

---@param value any
---@param indent (string|boolean)? `true` is four spaces
---@param reveal boolean? keep secrets
---@return string
function Type:to_json(value, indent, reveal) end

---@param text string
---@param fill core.Fill?
---@return any value, string? problem
function Type:from_json(text, fill) end

--- A deep copy of the declared fields, with zeros filled in.
---@param value any
---@return any
function Type:copy(value) end

--- A deep copy with defaults, and then zeros, filled in. An explicit zero is kept.
---@param value any
---@return any
function Type:complete(value) end

return codec
