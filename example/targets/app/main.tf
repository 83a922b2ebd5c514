variable "vpc_id" { type = string }
variable "release" { type = string }

resource "terraform_data" "server" {
  input = { vpc = var.vpc_id, release = var.release }
}

output "release" {
  value = terraform_data.server.output.release
}
