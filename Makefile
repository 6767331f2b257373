# A prebuilt RocksDB saves most of the first build. tools/scripts/setup fetches it where micromamba is at hand.
ROCKSDB_PREFIX := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tenzro-evidence/rocksdb-11.8.1
ifneq ($(shell command -v micromamba),)
export ROCKSDB_LIB_DIR ?= $(ROCKSDB_PREFIX)/lib
endif
TENZRO := $(or $(CARGO_TARGET_DIR),target)/debug/tenzro
PEERS := tests/peers
PYTHON := python examples/agents $(PEERS) tests/chart tests/docs tests/faults tests/limits tools/bench/peers
PYTEST := TENZRO_BIN=$(abspath $(dir $(TENZRO))) $(PEERS)/.venv/bin/pytest

.PHONY: build demo test applications soak bench figures lint audit install dist setup-build setup-test

build: setup-build
	cargo build --locked --workspace --all-features

demo: build
	$(TENZRO) demo $(ARGS)

test: setup-test
	cargo test --locked --workspace --all-features
	npm --prefix sdk test
	$(PYTEST) tests/docs
	$(PYTEST) tests/chart
	$(PYTEST) tests/faults
	$(PYTEST) tests/limits

applications:
	@tools/scripts/setup applications "$(ROCKSDB_PREFIX)"
	npm --prefix tests/applications install --no-package-lock
	cargo test --locked --workspace --all-features --test end_to_end applications:: -- --ignored

soak: setup-test build
	$(PYTEST) tests/faults --soak
	$(PYTEST) tests/limits --soak
	tools/scripts/fuzz

bench: setup-build
	tools/scripts/bench $(ARGS)

figures: setup-test
	cargo build --locked --release --workspace --all-features --bins
	cargo test --locked --release --workspace --all-features --test end_to_end figures:: -- --ignored --nocapture --test-threads 1

lint: setup-test
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-features --all-targets -- -D warnings
	cargo clippy --locked --package tenzro-rpc -- -D warnings
	$(PEERS)/.venv/bin/ruff check $(PYTHON)
	$(PEERS)/.venv/bin/ruff format --check $(PYTHON)
	MYPYPATH=python $(PEERS)/.venv/bin/mypy --strict --cache-dir $(PEERS)/.venv/mypy python/tenzro_evidence examples/agents
	$(PEERS)/node_modules/.bin/eslint --config $(PEERS)/eslint.config.js $(PEERS) cli/src console/web examples
	$(PEERS)/node_modules/.bin/tsc --noEmit --allowJs --checkJs --strict --target es2022 --module es2022 --typeRoots none cli/src/root/page.js
	$(PEERS)/node_modules/.bin/tsc -p console
	npm --prefix sdk run lint
	sdk/node_modules/.bin/tsc -p examples
	shellcheck .ci/run tools/scripts/* deploy/chart/prepare.sh

audit:
	command -v cargo-deny >/dev/null || cargo install --locked cargo-deny
	cargo deny check advisories

dist:
	@tools/scripts/setup dist "$(ROCKSDB_PREFIX)"
	cargo build --locked --release --workspace --all-features --bins
	tools/scripts/dist

install: setup-build
	cargo install --locked --path node --features tpm
	cargo install --locked --path evidence

setup-build:
	@tools/scripts/setup build "$(ROCKSDB_PREFIX)"

setup-test:
	@tools/scripts/setup test "$(ROCKSDB_PREFIX)"
