# Every target first installs what it needs. Pass options on with ARGS, as in
#   make test ARGS='-k doorbell'      make bench ARGS='peers scale'

BIN := .venv/bin
SETUP := sh scripts/setup.sh
MODEL := $(BIN)/memoryfs model || echo "make: going on without the model; recall ranks by words" >&2
# One more worker than cores, since tests spend part of their time waiting.
PARALLEL = --numprocesses $$(($$(nproc) + 1)) --dist worksteal
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)

# The programs that tests drive, as COMMAND or COMMAND:PACKAGE.
TEST_TOOLS := bwrap:bubblewrap busybox coreutils:rust-coreutils ip:iproute2 man:man-db \
	mdeliver:mblaze neomutt node:nodejs notmuch ps:procps rg:ripgrep rsync strace \
	systemd-analyze:systemd tmux vim zsh
BENCH_TOOLS := ip:iproute2 mdeliver:mblaze notmuch

.PHONY: all setup run install uninstall check test test-client test-conda test-hosts soak bench
.NOTPARALLEL:

all: check test

setup:
	@$(SETUP)

run: setup
	@$(MODEL)
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh scripts/demo.sh

install: setup
	@$(MODEL)
	@sh scripts/link.sh add "$(CURDIR)/$(BIN)" "$(PREFIX)/bin"

uninstall:
	@sh scripts/link.sh remove "$(CURDIR)/$(BIN)" "$(PREFIX)/bin"

check: setup
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

test:
	@$(SETUP) $(TEST_TOOLS)
	@$(MODEL)
	$(BIN)/pytest $(PARALLEL) $(ARGS)

test-client:
	@$(SETUP) $(TEST_TOOLS) npm
	@$(MODEL)
	$(BIN)/pytest tests/client $(PARALLEL) --maxprocesses 4 $(ARGS)

test-conda: setup
	@sh scripts/on-conda-python.sh pytest tests/test_manual.py tests/admin/test_doctor.py \
		-k 'readme or walkthrough or all_is_well' $(ARGS)

test-hosts:
	@$(SETUP) $(TEST_TOOLS)
	$(BIN)/pytest tests/hosts $(ARGS)

soak: setup
	$(BIN)/python -m tests.soak $(ARGS)

bench:
	@GROUP=bench $(SETUP) $(BENCH_TOOLS)
	@$(MODEL)
	$(BIN)/python -m tests.bench $(ARGS)
