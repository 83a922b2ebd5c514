variable "project" { type = string }

module "name" {
  source  = "../../modules/name"
  project = var.project
  role    = "network"
}

resource "terraform_data" "vpc" {
  input = { name = module.name.name, cidr = "10.0.0.0/16" }
}

output "id" {
  value = terraform_data.vpc.id
}
