# Written for GNU make 3.81, which macOS ships.

PREFIX ?= $(HOME)/.local
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

# The packages that have files for only one processor architecture.
ARCH_PACKAGES = $(sort $(dir $(shell find ./* -name '*_amd64*.go' -o -name '*_arm64*.go')))

# The packages whose files differ under the tag standin. Only they are linted again.
STANDIN_PACKAGES = $(sort $(dir $(shell grep -rl --include='*.go' '^//go:build.*standin' ./*)))

# The program is static, and is tested and linted as it is released.
export CGO_ENABLED := 0

# Every target compiles with the release's -trimpath, so that all share Go's build cache.
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS 2>/dev/null)) -trimpath

.PHONY: build docs compat install demo test test-all test-integration test-stress lint cross dist test-install bench guarantees

build:
	go build -o bin/agentflow ./cmd/agentflow

install: build
	install -d "$(DESTDIR)$(PREFIX)/bin"
	install -m 755 bin/agentflow "$(DESTDIR)$(PREFIX)/bin/agentflow"
ifeq ($(DESTDIR),)
	@set -f; IFS=:; for dir in $$PATH; do if [ "$$dir" -ef "$(PREFIX)/bin" ]; then exit 0; fi; done; \
	bin=$$(cd "$(PREFIX)/bin" && pwd); \
	printf '\nwarning: %s is not on your PATH.\nAdd this line to ~/.zprofile (zsh) or ~/.profile (bash), and log in again:\n  export PATH="%s:$$PATH"\n' "$$bin" "$$bin" >&2
endif

docs: tool-bd tool-agents
	go test -tags integration ./cmd/agentflow -run 'TestCommandReferenceIsCurrent|TestDocsCommandsDo' -rewrite

# Adds to testdata/compat, and changes nothing that is there.
compat: tool-bd tool-agents
	go test ./internal/testkit/layout -run TestPublicAPI -rewrite
	go test -tags integration ./cmd/agentflow -run TestWhatIsWrittenKeepsItsFields -rewrite

demo: build
	@if tools/have-bd; then first="$(CURDIR)/bin"; \
	else $(MAKE) --no-print-directory tool-bd || exit; first="$(CURDIR)/bin:$(CURDIR)/.tools/bin"; fi; \
	PATH="$$first:$$PATH" examples/demo.sh

# The tests come in three tiers, which tools/test describes. Each target first
# names all that the machine lacks, and only then fetches the pinned tools.
INTEGRATION_TOOLS := tool-dolt tool-agents tool-agents-darwin tool-mcp tool-managers tool-peers tool-cosign

test:
	@tools/needs fast
	@$(MAKE) --no-print-directory tool-bd
	@tools/test fast

test-all: TIERS := fast integration
test-integration: TIERS := integration
test-all test-integration:
	@tools/needs integration
	@$(MAKE) --no-print-directory $(INTEGRATION_TOOLS)
	@tools/test $(TIERS)

# With SLICE=N, only 1 in N of the random kills and mutations run. SEED chooses which.
SEED ?= 1
test-stress:
	@tools/needs stress
	@$(MAKE) --no-print-directory tool-dolt
	@TESTENV_SLICE=$(SLICE) TESTENV_SEED=$(SEED) tools/test stress

# Most linters analyse every dependency again for each platform. So all of them
# run once for each system, and again only on the packages whose files differ.
# On the other architecture, all code and tests are type-checked, along with the
# one linter whose answer depends on the sizes of the system's types.
LINT := .tools/bin/golangci-lint run --allow-parallel-runners
lint: tool-golangci-lint
	GOOS=linux GOARCH=amd64 $(LINT) ./...
	GOOS=darwin GOARCH=arm64 $(LINT) ./...
	GOOS=linux GOARCH=amd64 $(LINT) --build-tags standin $(STANDIN_PACKAGES)
	GOOS=linux GOARCH=arm64 $(LINT) $(ARCH_PACKAGES)
	GOOS=linux GOARCH=arm64 $(LINT) --enable-only unconvert ./...
	GOOS=darwin GOARCH=amd64 $(LINT) --enable-only unconvert ./...

cross:
	@for p in $(PLATFORMS); do echo "build $$p"; \
		GOOS=$${p%/*} GOARCH=$${p#*/} go build ./... || exit; done
	@echo "build linux/amd64 with the tag standin"; \
		GOOS=linux GOARCH=amd64 go build -tags standin ./...

# A release in all but its version. Nothing is published.
dist:
	tools/goreleaser release --snapshot --clean

test-install: dist tool-bd
	PATH="$(CURDIR)/.tools/bin:$$PATH" packaging/test-install dist/agentflow_*_$$(dpkg --print-architecture).deb

bench: build tool-bd tool-peers tool-agents
	PATH="$(CURDIR)/.tools/bin:$$PATH" go run ./tools/bench -agentflow bin/agentflow $(BENCHFLAGS)

guarantees: build tool-peers tool-agents
	PATH="$(CURDIR)/.tools/bin:$$PATH" go run ./tools/compare -agentflow bin/agentflow -write docs/reference/guarantees.md

# Pinned tools. Each has its pins in a folder of tools/ and a target that puts it
# in .tools/bin, where the tests find it. A target runs every time, and does
# nothing while the tool matches its pins.
.PHONY: tool-bd tool-dolt tool-agents tool-agents-darwin tool-mcp tool-managers tool-cosign tool-peers tool-golangci-lint

tool-agents:
	@tools/npm-tools agents claude codex copilot

# For the test that reads their imports. Nothing goes into .tools/bin.
tool-agents-darwin:
	@tools/npm-tools --darwin agents

tool-peers:
	@tools/npm-tools peers srt

tool-managers:
	@tools/npm-tools managers
	@tools/conda-tools uv=0.12.21 mise=2026.4.3 gradle=9.2.0

tool-mcp:
	@tools/npm-tools mcp mcp-server-filesystem

tool-bd:
	@CGO_ENABLED=1 tools/go-tool tools/bd bd "about five minutes" -tags=gms_pure_go

# bd contains most of dolt, so they share a module, and the second build is short.
tool-dolt: tool-bd
	@CGO_ENABLED=1 tools/go-tool tools/bd dolt "about a minute" -tags=gms_pure_go

tool-cosign:
	@tools/go-tool tools/cosign cosign "a few minutes"

tool-golangci-lint:
	@tools/go-tool tools/lint golangci-lint "a few minutes"
