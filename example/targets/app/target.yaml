inputs:
  vpc_id: network.id
variables:
  release: v1
verify:
  - command: [echo, "serving ${outputs.release}"]
    contains: serving v
