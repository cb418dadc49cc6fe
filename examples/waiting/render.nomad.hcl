# drover queue apply -max-running 2 renders
# drover job run render.nomad.hcl
# drover job dispatch -priority 80 -meta frame=7 render
job "render" {
  type = "batch"

  parameterized {
    meta_required = ["frame"]
  }

  queue {
    name = "renders"
  }

  task "render" {
    driver = "raw_exec"

    config {
      command = "/bin/echo"
      args    = ["rendered frame ${NOMAD_META_frame}"]
    }
  }
}
