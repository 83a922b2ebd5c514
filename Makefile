# Each target installs the programs that it lacks; see scripts/tools.sh.
with := scripts/tools.sh run

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST_FLAGS ?= -trimpath
DIST_CGO ?= 0
DIST_GZIP ?= 6
BENCH ?= .

.PHONY: build dist demo check test test-browser test-aws crash model fuzz bench lint
# The targets share .tools.
.NOTPARALLEL:

build:
	go build -o bin/ ./cmd/starter ./cmd/worker

dist:
	VERSION='$(VERSION)' DIST='$(DIST)' PLATFORMS='$(PLATFORMS)' DIST_FLAGS='$(DIST_FLAGS)' DIST_CGO='$(DIST_CGO)' \
		DIST_GZIP='$(DIST_GZIP)' sh scripts/dist.sh

demo: build
	$(with) demo bash scripts/demo.sh

# The rules, the parsers, the workflows and the manual's links. It starts no server, and installs nothing.
check:
	go test -race -short -vet=off ./internal/rules/... ./internal/parse/... ./internal/engine/attempt ./workflows ./docs

# Go's test cache cannot see the programs that tests build and start, hence -count=1. Lint does the vetting.
test:
	$(with) test go test ./... -vet=off -count=1 -timeout 45m

# It needs chromium on PATH.
test-browser:
	go test -tags browser -vet=off ./internal/app/page -count=1

test-aws:
	$(with) aws go test -tags aws ./e2e -run TestAWS -v -count=1 -timeout 45m

crash:
	PINION_CRASH=full $(with) test go test ./e2e -run TestCrashMatrix -v -count=1 -timeout 3h

# Two at a time, a thousand histories each: Temporal's test environment keeps some memory of every workflow.
model:
	seq 0 1000 19000 | xargs -P 2 -I @ sh -c \
		'GOGC=400 GOMAXPROCS=1 PINION_FIRST_HISTORY=@ PINION_HISTORIES=$$((@ + 1000)) go test ./workflows/model -run TestModel -v -count=1 -timeout 1h'

fuzz:
	bash scripts/fuzz.sh

# BENCH picks some of the benchmarks, by a regular expression.
bench: build
	$(with) bench bash scripts/bench.sh '$(BENCH)'

# golangci-lint caches a finding with its absolute path, and looks for its nolint comment there. Checkouts that shared
# a cache would be judged by one another's files.
lint: export GOLANGCI_LINT_CACHE := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/golangci-lint/checkouts$(CURDIR)
lint:
	go vet ./...
	$(with) lint golangci-lint run ./...
	go run go.temporal.io/sdk/contrib/tools/workflowcheck@v0.6.0 -config workflowcheck.yaml ./workflows ./activities
