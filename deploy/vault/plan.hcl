# Plan runs any branch's code, so whoever can push a branch can read all of this.
# Each + is one name: the project, then the environment.

path "kv/data/+/+/read/*" {
  capabilities = ["read"]
}

# The key that encrypts the states, without which none can be read.
path "kv/data/+/+/state" {
  capabilities = ["read"]
}
