resource "terraform_data" "www" {
  input = "www.shop.example"
}
