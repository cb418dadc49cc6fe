-- A driver whose tasks are Python programs: `config { code = "print('hello')" }`.
-- Like raw_exec, it does not isolate them.
---@type drover.DriverPlugin
return {
  name = "python",
  api = 1,
  kind = "driver",
  summary = "Runs Python code.",
  config = { interpreter = { type = "string", default = "python3" } },
  task_config = {
    code = { type = "string", required = true, doc = "The program." },
    args = { type = "list", doc = "Its arguments." },
  },
  hooks = {
    fingerprint = function(ctx)
      local result, problem = drover.run({ ctx.config.interpreter, "--version" })
      return result and { attributes = { version = result.stdout:match("%d[%d.]*") } }, problem
    end,
    command = function(task, ctx)
      return {
        args = { ctx.config.interpreter, "-c", task.config.code, table.unpack(task.config.args) },
        env = { PYTHONUNBUFFERED = "1" },
      }
    end,
  },
}
