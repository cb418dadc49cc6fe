--- The tables that commands and plugins return and are given, for `drover types`.
---@type { name: string, doc: string, fields: sdk.Parameter[] }[]
-- stylua: ignore
return {
  { name = "drover.Meta", doc = "What comes with a result.", fields = {
    { "Index", "integer", "Of the state that was read or written." },
    { "KnownLeader", "boolean" },
    { "NextToken", "string", "Where the next page starts; empty after the last." },
  } },
  { name = "drover.Option", doc = "A flag of a command, or a setting of a plugin.", fields = {
    { "type", '"string"|"integer"|"number"|"boolean"|"duration"|"list"|"map"' },
    { "default", "any", 'That of a duration is text such as "30s".' },
    { "required", "boolean?" },
    { "choices", "string[]?", "All that a string may be." },
    { "doc", "string?" },
  } },
  { name = "drover.Command", doc = "What a command's file returns.", fields = {
    { "api", "1" },
    { "summary", "string", "One line, for lists." },
    { "help", "string?", "Paragraphs. One that is indented keeps its lines." },
    { "usage", "string?", 'Its arguments, such as "<job> [<group>] [<tag>...]".' },
    { "flags", "table<string, drover.Option>?" },
    { "complete", "(fun(args: string[]): string[]?)?", "What may follow these arguments." },
    { "run", "fun(flags: table<string, any>, args: string[]): any, string?" },
  } },
  { name = "drover.PluginContext", doc = "The last argument of each of a plugin's hooks.", fields = {
    { "config", "table<string, any>", "Its settings, with their defaults." },
    { "node", "{ id: string, name: string, datacenter: string, pool: string }" },
    { "log", "fun(self: drover.PluginContext, format: string, ...: any)", "Adds a line to the agent's log." },
  } },
  { name = "drover.Plugin", doc = "What every plugin's file returns.", fields = {
    { "name", "string" },
    { "api", "1" },
    { "summary", "string?" },
    { "config", "table<string, drover.Option>?" },
  } },
  { name = "drover.FingerprinterPlugin: drover.Plugin", doc = "It adds attributes to the node.", fields = {
    { "kind", '"fingerprinter"' },
    { "hooks", "drover.FingerprinterHooks" },
  } },
  { name = "drover.FingerprinterHooks", doc = "A hook fails by returning nil and a message.", fields = {
    { "fingerprint", "fun(ctx: drover.PluginContext): table<string, string|number|boolean>?, string?" },
  } },
  { name = "drover.DevicePlugin: drover.Plugin", doc = "It offers devices.", fields = {
    { "kind", '"device"' },
    { "hooks", "drover.DeviceHooks" },
  } },
  { name = "drover.DeviceHooks", doc = "A hook fails by returning nil and a message.", fields = {
    { "fingerprint", "fun(ctx: drover.PluginContext): drover.Device[]?, string?" },
    { "reserve", "fun(ids: string[], ctx: drover.PluginContext): drover.Reservation?, string?" },
    { "stats", "(fun(ctx: drover.PluginContext): table<string, drover.Reading[]>?, string?)?" },
  } },
  { name = "drover.Device", doc = "Jobs ask for it as vendor/type/model.", fields = {
    { "id", "string" },
    { "vendor", "string" },
    { "type", "string" },
    { "model", "string" },
    { "healthy", "boolean?", "True unless given." },
    { "description", "string?", "Of its health." },
    { "pci_bus_id", "string?" },
    { "attributes", "table<string, string|number|boolean|[number, string]>?", "Those of a model's first device count." },
  } },
  { name = "drover.Reservation", doc = "What a task needs to use its devices.", fields = {
    { "env", "table<string, string>?" },
    { "devices", "{ source: string, target: string?, read_only: boolean? }[]?", "Device files." },
    { "mounts", "{ source: string, target: string?, read_only: boolean? }[]?", "Other paths." },
  } },
  { name = "drover.Reading", doc = "One measure of a device. Its first is its summary.", fields = {
    { "name", "string" },
    { "value", "number?", "Without one, the reading is left out." },
    { "of", "number?", "The most that it can be." },
    { "unit", "string?" },
  } },
  { name = "drover.DriverPlugin: drover.Plugin", doc = "It runs tasks.", fields = {
    { "kind", '"driver"' },
    { "task_config", "table<string, drover.Option>?" },
    { "hooks", "drover.DriverHooks" },
  } },
  { name = "drover.DriverHooks", doc = "Either command; or start, wait and stop.", fields = {
    { "fingerprint", "(fun(ctx: drover.PluginContext): { healthy: boolean?, description: string?, attributes: table? }?, string?)?" },
    { "command", "(fun(task: drover.PluginTask, ctx: drover.PluginContext): { args: string[], env: table<string, string>?, work_dir: string? }?, string?, boolean?)?" },
    { "start", "(fun(task: drover.PluginTask, ctx: drover.PluginContext): any, string?, boolean?)?" },
    { "wait", "(fun(state: any, ctx: drover.PluginContext): integer?, string?)?" },
    { "stop", "(fun(state: any, signal: string, ctx: drover.PluginContext): any, string?)?" },
    { "signal", "(fun(state: any, signal: string, ctx: drover.PluginContext): any, string?)?" },
  } },
  { name = "drover.PluginTask", doc = "A task that is to start.", fields = {
    { "name", "string" },
    { "alloc_id", "string" },
    { "job_id", "string" },
    { "namespace", "string" },
    { "user", "string?" },
    { "directory", "string" },
    { "config", "table<string, any>", "Checked and interpolated." },
    { "env", "table<string, string>" },
    { "cpu", "integer", "MHz." },
    { "memory", "integer", "MiB." },
    { "notify", "fun(self: drover.PluginTask, message: string)", "Gives the task an event." },
  } },
}
