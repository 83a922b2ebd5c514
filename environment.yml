# The programs that `make demo`, `make test` and `make lint` install when the ones on PATH do not fit.
name: pinion
channels:
  - conda-forge
dependencies:
  - opentofu=1.11.5
  - temporalio-cli=1.7.0
  - golangci-lint=2.12.2
  - terraform-provider-local=2.9.0
