---@meta core.metrics
--- Series that all threads share. `util.metrics` makes their keys.
local metrics = {}

---@param key string
---@param by number? 1 by default
function metrics.count(key, by) end

---@param key string
---@param value number
function metrics.gauge(key, value) end

---@param key string
---@param milliseconds number
function metrics.sample(key, milliseconds) end

--- Samples the time that has passed.
---@param key string
---@param began integer on the steady clock
function metrics.since(key, began) end

---@param key string
function metrics.forget(key) end

---@param span integer nanoseconds that a tally covers
function metrics.set_span(span) end

--- Every series, for `string.unpack`: its kind (`B`), key (`s`), latest value (`d`) and when that came (`j`);
--- the tallies (`jdddd`) of all time, the last span and this span; and its recent timings (`s` of `f`).
---@return string
function metrics.read() end

return metrics
