# Apply runs only what is on main. It reads every secret of every project and environment, and writes none.

path "kv/data/+/+/*" {
  capabilities = ["read"]
}
