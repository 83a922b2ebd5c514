ui            = true
disable_mlock = true
api_addr      = "http://vault:8200"
cluster_addr  = "https://vault:8201"

storage "raft" {
  path = "/vault/file"
}

# Only the compose network and the machine's loopback reach it. Turn TLS on before anything else does.
listener "tcp" {
  address     = "0.0.0.0:8200"
  tls_disable = true
}
