# Starts when the job "extract" has completed.
job "report" {
  type = "batch"

  dependency "extract" {
    condition = "complete"
  }

  task "report" {
    driver = "raw_exec"

    config {
      command = "/bin/echo"
      args    = ["reported"]
    }
  }
}
