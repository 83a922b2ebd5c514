resource "terraform_data" "legacy" {
  input = "old.shop.example"
}
