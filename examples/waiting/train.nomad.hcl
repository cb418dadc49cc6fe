# Workers that are of no use without each other. With more than the cluster has room for, none starts:
#   drover job run -var workers=2000 train.nomad.hcl
#   drover job why train
variable "workers" {
  type    = number
  default = 3
}

job "train" {
  type = "batch"

  gang {}

  group "worker" {
    count = var.workers

    task "train" {
      driver = "raw_exec"

      config {
        command = "/bin/echo"
        args    = ["worker ${NOMAD_ALLOC_INDEX}"]
      }

      resources {
        cpu    = 100
        memory = 64
      }
    }
  }
}
