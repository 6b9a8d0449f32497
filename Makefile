# `make e2e` takes ONLY=<group>, FILTER=<text> and KEEP=1. `make chaos` takes EVENTS, FAULTS and SEED.
# `make images` takes the variables below.

IMAGE ?= superagent
TAG ?= $(shell sed -n 's/^appVersion: "\(.*\)"/\1/p' charts/superagent/Chart.yaml)
BUILDER ?= $(firstword $(foreach name,docker podman buildah,$(shell command -v $(name))))
BUILD_FLAGS ?=
# For `make install`.
PREFIX ?= $(or $(CARGO_HOME),$(HOME)/.cargo)

export SUPERAGENT_TOOLS ?= /opt/superagent-tools
BINARIES = $(or $(CARGO_TARGET_DIR),target)/$(shell rustc --print host-tuple)/debug

.PHONY: test e2e chaos test-model lint bench install demo down images crds setup
.NOTPARALLEL:

test: setup
	e2e/postgres run cargo test --workspace --locked
	e2e/run

e2e:
	e2e/run $(ONLY)

chaos:
	EVENTS=$(or $(EVENTS),5000) FAULTS=$(or $(FAULTS),208) e2e/run chaos

test-model:
	e2e/test-model

lint: setup
	e2e/lib/lint

bench: setup
	cargo build --release --workspace --bins --locked
	e2e/postgres run cargo bench --workspace --bench step --bench search --locked

# kubectl finds a plugin by its name.
install:
	cargo install --locked --path operator --bin superagent --root "$(PREFIX)"
	cargo install --locked --path daemon --root "$(PREFIX)"
	ln -sf superagent "$(PREFIX)/bin/kubectl-superagent"

demo:
	e2e/demo

down:
	e2e/cluster down
	e2e/run --down

images:
	$(or $(BUILDER),$(error make images needs docker, podman or buildah)) build $(BUILD_FLAGS) --tag $(IMAGE):$(TAG) .

crds:
	cargo build --workspace --bin crdgen
	$(BINARIES)/crdgen charts/superagent/crd-sources

setup:
	e2e/setup
