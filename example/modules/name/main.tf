variable "project" { type = string }
variable "role" { type = string }

output "name" {
  value = "${var.project}-${var.role}"
}
