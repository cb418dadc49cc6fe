# The job on which the cases of these scripts try them.
job "web" {
  group "api" {
    count = 3

    task "server" {
      driver = "docker"

      config {
        image = "registry.example.com/shop/api:1.4.2"
      }

      resources {
        cpu    = 500
        memory = 256
      }
    }
  }
}
