PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
CAN_APT := [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null
APT := apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq

.PHONY: run test quick lint lock setup detector extractor browser benchmark screenshots demo-models title-model

# The dashboard opens even if the extras cannot be installed.
run: setup  ## Open the dashboard on the demo. ARGS="PATH --port 8600" passes options.
	-@$(MAKE) --silent detector extractor
	$(BIN)/templateleak app $(ARGS)

test: $(VENV)/.dev detector extractor browser
	@# The tests start hundreds of processes, and each would otherwise compile the source.
	$(BIN)/python -m compileall -q templateleak_core tests
	$(PYTEST) $(ARGS)

quick: $(VENV)/.dev
	$(PYTEST) -m "not slow" $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Keeps the versions that still fit pyproject.toml. ARGS=--upgrade takes the newest.
lock:
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --group dev --universal \
		--python-version 3.11 --no-annotate --custom-compile-command "make lock" \
		--output-file requirements.lock $(ARGS)

benchmark: browser
	$(BIN)/python -m benchmarks.audit $(ARGS)
	$(BIN)/python -m benchmarks.worst_cases $(ARGS)
	$(BIN)/python -m benchmarks.dashboard $(ARGS)
	$(BIN)/python -m benchmarks.pdfs
	$(BIN)/python -m benchmarks.readers
	$(BIN)/python -m benchmarks.evaluate $(ARGS)
	$(BIN)/python -m benchmarks.aligned
	$(BIN)/python -m benchmarks.words
	$(BIN)/python -m benchmarks.batches
	$(BIN)/python -m benchmarks.scaling $(ARGS)
	$(BIN)/python -m benchmarks.nearest $(ARGS)
	$(BIN)/python -m benchmarks.cluster

# Trains the demo's two detectors from nothing, and writes their predictions for its test split.
demo-models: detector
	mkdir -p build
	demo=$$($(BIN)/templateleak demo) && for size in small large; do \
		$(BIN)/python -m benchmarks.train_detector "$$demo" --size $$size --epochs 45 --image-size 512 \
			--out build/$$size.pt && \
		$(BIN)/templateleak predict "$$demo" --model build/$$size.pt --out build/$$size.json && \
		gzip -9nc build/$$size.json > assets/demo/$$size.json.gz || exit 1; \
	done
	cp build/small.pt assets/demo/small.pt

title-model: setup
	$(BIN)/templateleak train-titles "$(DATA)" --out assets/titles/model.json

screenshots: $(VENV)/.dev browser
	$(BIN)/python -m docs.screenshots

setup: $(VENV)/.installed

detector: $(VENV)/.detector

extractor: $(VENV)/.extractor

# Use a Chromium that is already there; failing that Debian's if we may install it, or Playwright's.
browser: $(VENV)/.dev
	@if [ -n "$$CHROMIUM" ] || command -v chromium >/dev/null; then :; \
	elif $(CAN_APT); then $(APT) chromium; \
	else $(BIN)/playwright install chromium; fi

$(VENV)/.installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(INSTALL) --group dev
	@touch $@

$(VENV)/.detector: $(VENV)/.installed
	@echo "Installing the detector extra. It brings torch, which can be several GB."
	$(INSTALL) --editable ".[detector]"
	@touch $@

$(VENV)/.extractor: $(VENV)/.installed
	@echo "Installing the extractor extra, which brings transformers and torch."
	$(INSTALL) --editable ".[extractor]"
	@touch $@
