TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/leakguard/tools
export PATH := $(TOOLS)/bin:$(PATH)
# Cached findings hold absolute paths, so a cache that checkouts share reports on another one's files.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint

MODULES := examples/controller internal/otelexport/sdktest . bench
CTRLGUARD := github.com/leakguard/go-leakguard/leakguard/ctrlguard
NEWEST := GOWORK=$(CURDIR)/.ci/newest.work
TARGETS := linux/arm64 linux/386 darwin/arm64 windows/amd64
# "./..." leaves out testdata.
TEST_PROGRAMS = $(sort $(dir $(shell find ./e2e -path '*/testdata/*' -name '*.go')))
GOTEST := go test $(TESTFLAGS)
E2ETEST = $(GOTEST) -count=1 -tags e2e -timeout $(or $(TIMEOUT),20m)
# Each kind of stack and of code that the walker reads on arm64, or else all of its tests.
ARM64_SHARE := SelfTest|Faults|FaultHandler|RuntimesTables|ComeAndGo|Stress/mutation|Retention/^(blocked.goroutines|captured.map|global.map|local.slice|recursion|sync.Map|only.caches)$$
ARM64_TESTS = $(if $(LEAKGUARD_E2E_FULL),.,$(ARM64_SHARE))
each-target = set -e; for t in $(TARGETS); do GOOS=$${t%/*} GOARCH=$${t\#*/} $(1); done

.PHONY: test test-oldest test-newest build demo e2e e2e-arm64 e2e-full lint api monitoring scoreboard bench

# Needs nothing but Go. TESTFLAGS=-race adds the race detector.
test:
	$(GOTEST) $(or $(PACKAGES),./...)

# The other modules, with the oldest libraries that they support. "make test" does that for the root.
test-oldest:
	cd internal/otelexport/sdktest && $(GOTEST) ./...
	cd leakguard/ctrlguard && $(GOTEST) ./...

# What uses another project's library, with its newest version.
test-newest:
	$(NEWEST) $(GOTEST) ./cgroup ./procstat ./cmd/leakguard/internal/series ./leakguard/promguard ./leakguard/otelguard \
		./internal/otelexport/sdktest $(CTRLGUARD) ./examples/controller/...

build:
	go build -o bin/ ./cmd/leakguard

# Makes a released kube-apiserver grow, and inspects it. It needs Linux and micromamba.
demo:
	scripts/install-tools apiserver
	LEAKGUARD_E2E_FULL=1 LEAKGUARD_E2E_RUNS=1 $(E2ETEST) -v -run 'Released/kube-apiserver' ./e2e/outside

# Against a real kernel, API server, Prometheus and browser, each case once.
# The zoo goes first and alone, since its sped-up programs must not be starved.
e2e:
	scripts/install-tools e2e
	$(E2ETEST) ./e2e/blame
	$(E2ETEST) $$(go list -tags e2e ./e2e/... | grep -v /e2e/blame)
	cd examples/controller && $(E2ETEST) ./...
	$(MAKE) e2e-arm64

# The walker, under an emulator. With -trimpath the tests share compiled packages with the programs that they build.
e2e-arm64: export LEAKGUARD_EMULATOR := qemu-aarch64-static
e2e-arm64: export QEMU_LD_PREFIX := $(TOOLS)/aarch64-linux-gnu
e2e-arm64:
	GOARCH=arm64 $(E2ETEST) -trimpath -exec $(LEAKGUARD_EMULATOR) -run '$(ARM64_TESTS)' ./internal/heapwalk ./internal/heapwalk/rt ./internal/target/self

# The whole matrix, the unguarded controls and the repeat counts.
e2e-full: export LEAKGUARD_E2E_FULL := 1
e2e-full:
	scripts/install-tools e2e full
	$(call each-target,go vet ./...)
	$(GOTEST) -count=1 -timeout 2h ./...
	$(MAKE) test-newest TESTFLAGS=-race
	$(MAKE) e2e TIMEOUT=2h
	GOTOOLCHAIN=go1.27.3 $(MAKE) e2e-arm64 TIMEOUT=2h

lint:
	scripts/install-tools lint
	set -e; for m in $(MODULES); do (cd $$m && go mod tidy -diff && go vet -tags e2e,leakguard_bench ./... && golangci-lint run); done
	scripts/pin-root check
	cd leakguard/ctrlguard && go vet ./... && golangci-lint run
	golangci-lint run $(TEST_PROGRAMS)
	go vet $(TEST_PROGRAMS)
	scripts/api check
	$(call each-target,go build -gcflags='all=-N -l -dwarf=false' ./leakguard/... ./cmd/leakguard)

# Records new metric names, flags and JSON keys.
api:
	scripts/install-tools lint
	scripts/api record

# Makes the rules and the dashboard for OTLP's names from those for promguard's.
monitoring:
	UPDATE_GOLDEN=1 go test -count=1 -run OTLPFiles ./examples/monitoring

scoreboard:
	go run ./internal/testrig/sim/scoreboard $(ARGS)

bench:
	cd bench && go run -tags leakguard_bench . $(ARGS)
