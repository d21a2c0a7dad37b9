# `make demo` and `make test` need Go alone. The other checks need the programs
# that `make tools` installs.

TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/current/bin:$(PATH)
export PENNANT_OLD_APISERVER ?= $(TOOLS)/old/bin/kube-apiserver
export PENNANT_BIN := $(CURDIR)/bin
# Property tests repeat. Another number tries other cases, and 0 random ones.
export RAPID_SEED ?= 1

# The packages in which goroutines share state.
CONCURRENT := ./events/... ./services/agent/... ./services/api ./services/members ./services/console/... \
	./services/hub ./services/internal/net/bus/... ./services/internal/engine/runner/... \
	./services/internal/log/eventlog/... ./services/internal/log/vault/... ./services/internal/net/relay

.PHONY: build demo test race-build race e2e pods pods-all flux node-tools bench bench-small year lint generate release tools

build:
	go build -o bin/ ./services/cmd/...

demo: build
	bin/pennant demo $(DEMO)

test:
	go test ./...

race-build:
	go list -race -export -deps -test $(CONCURRENT) >/dev/null

race:
	go test -race -timeout 20m $(CONCURRENT)

# One package at a time: each starts API servers of its own.
e2e: build tools
	go test -p 1 -count 1 -timeout 30m $$(go list ./e2e/... | grep -Ev '/e2e/(pods|flux)')

# The tests on clusters that run pods: a short set, and all of them.
pods: build node-tools
	go test -p 1 -count 1 -timeout 30m -short ./e2e/pods/...

pods-all: build node-tools
	go test -p 1 -count 1 -timeout 2h ./e2e/pods/...

# Flux's controller needs versions of its own, so it is a module outside the workspace.
flux: build tools
	GOWORK=off go build -C e2e/flux/controller -o $(PENNANT_BIN)/ github.com/fluxcd/kustomize-controller
	PATH="$(PENNANT_BIN):$$PATH" go test -count 1 -timeout 30m ./e2e/flux

bench: build tools
	go run ./e2e/bench $(BENCH)

bench-small:
	$(MAKE) bench BENCH=-small

# A simulated year with scheduled compaction; docs/growth.md has its figures.
year:
	go test -v -count 1 -timeout 30m ./services/hub/compact -months 12

lint: tools
	go vet ./... ./e2e/...
	golangci-lint run ./... ./e2e/...

generate:
	go generate ./...

release:
	go run ./services/internal/version/release '$(VERSION)'
	$(MAKE) dist

tools: $(TOOLS)/installed

$(TOOLS)/installed: .ci/tools
	.ci/tools $(TOOLS)
	touch $@

node-tools: tools
	.ci/node-tools $(TOOLS)/current/node

-include deploy/deploy.mk
