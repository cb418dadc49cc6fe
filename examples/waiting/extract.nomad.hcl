# The first step of a pipeline; report.nomad.hcl is the second.
job "extract" {
  type = "batch"

  task "extract" {
    driver = "raw_exec"

    config {
      command = "/bin/echo"
      args    = ["extracted"]
    }
  }
}
