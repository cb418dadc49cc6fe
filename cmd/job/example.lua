--- `job init`.
local EXAMPLE = [[
# A job says what to run. Try this one:
#
#   drover job run example.nomad.hcl
#   drover job status example
#   drover alloc logs -job example
#   drover job stop example

# Set a variable with: drover job run -var greeting=Howdy example.nomad.hcl
variable "greeting" {
  type    = string
  default = "Hello"
}

job "example" {
  # A service is kept running. A "batch" job runs until it succeeds.
  type = "service"

  # The tasks of a group run together on one node. Each copy of a group is an allocation.
  group "greeter" {
    count = 1

    # Only nodes that meet every constraint are considered.
    constraint {
      attribute = "${attr.kernel.name}"
      value     = "linux"
    }

    # A free port is chosen on the node. Add `static = 8080` to fix the number.
    network {
      port "http" {}
    }

    # A new version replaces one allocation at a time, and is undone if it does not stay up.
    update {
      max_parallel     = 1
      min_healthy_time = "3s"
      auto_revert      = true
    }

    # A task that exits is started again on its node. When the attempts are used up, the
    # allocation fails and is placed anew.
    restart {
      attempts = 2
      interval = "10m"
      delay    = "5s"
    }

    task "greet" {
      # raw_exec runs a program of the node's, with no isolation. `drover agent -dev` enables it.
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "while true; do echo \"$GREETING from $NOMAD_ADDR_http\"; sleep 5; done"]
      }

      env {
        GREETING = var.greeting
      }

      # What the node sets aside for the task, in MHz and MiB.
      resources {
        cpu    = 50
        memory = 32
      }
    }
  }
}
]]

local IN_MESH = [[
# Two groups that talk through Consul's service mesh. The node needs Consul, Docker and the CNI plugins:
#
#   consul agent -dev
#   sudo drover agent -dev-connect
#   drover job run example.nomad.hcl

job "example" {
  group "api" {
    # In a network of its own, nothing reaches the task except through its sidecar.
    network {
      mode = "bridge"
    }

    service {
      name = "api"
      port = "8080"

      # This adds a task that runs Envoy.
      connect {
        sidecar_service {}
      }
    }

    task "serve" {
      driver = "docker"

      config {
        image = "busybox:1"
        args  = ["sh", "-c", "echo Hello >/local/index.html; exec httpd -f -p 127.0.0.1:8080 -h /local"]
      }
    }
  }

  group "caller" {
    network {
      mode = "bridge"
    }

    service {
      name = "caller"
      port = "8080"

      connect {
        sidecar_service {
          proxy {
            # The sidecar offers the other service on this port, inside the group's network.
            upstreams {
              destination_name = "api"
              local_bind_port  = 9000
            }
          }
        }
      }
    }

    task "call" {
      driver = "docker"

      config {
        image = "busybox:1"
        args  = ["sh", "-c", "while true; do wget -qO- http://$NOMAD_UPSTREAM_ADDR_api; sleep 5; done"]
      }
    }
  }
}
]]

local TEMPLATES = "nomad/job-templates/"

---@param cli cmd.Session
local function list_templates(cli)
  local stubs = cli:must("Error listing templates", cli.client.Variables.List({ Prefix = TEMPLATES }))
  if not stubs[1] then
    cli:fail("There are no variables in %s", TEMPLATES)
  end
  cli:say("Use drover job init -template=<template> with any of the following:")
  for _, stub in ipairs(stubs) do
    cli:say("  %s", stub.Path:sub(#TEMPLATES + 1))
  end
end

---@param cli cmd.Session
---@param name string
---@return string
local function stored_template(cli, name)
  local failure = ("Error reading the variable %s%s"):format(TEMPLATES, name)
  local items = cli:must(failure, cli.client.Variables.Read({ Path = TEMPLATES .. name })).Items or {}
  return (cli:must(failure, items.template, 'it has no item "template"'))
end

return {
  summary = "Write an example job file",
  usage = "[<filename>]",
  help = "Writes a job file to start from, as example.nomad.hcl unless it is given another name.",
  flags = {
    { "short", "bool", "Leave out the comments." },
    { "connect", "bool", "Write a job whose groups talk through Consul's service mesh." },
    {
      "template",
      "string",
      "Write the item `template` of the variable nomad/job-templates/NAME.",
      value = "name",
    },
    { "list-templates", "bool", "List those names." },
  },
  ---@param options table
  ---@param args string[]
  ---@param cli cmd.Session
  run = function(options, args, cli)
    local fs, path = require("core.fs"), args[1] or "example.nomad.hcl"
    if options.list_templates then
      return list_templates(cli)
    elseif fs.stat(path, true) then
      cli:fail("Job '%s' already exists", path)
    end
    local whole = options.connect and IN_MESH or EXAMPLE
    local text = options.short and ("\n" .. whole):gsub("\n *#[^\n]*", ""):gsub("^\n+", "") or whole
    text = options.template and stored_template(cli, options.template) or text
    cli:must("Failed to write the file", fs.write(path, text, tonumber("660", 8)))
    cli:say("Example job file written to %s", path)
  end,
}
