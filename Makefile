PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel-check browser weights

demo: .venv/.run
	$(BIN)/seedsight demo --out out/demo --overwrite
	@echo "Next: $(BIN)/seedsight serve --demo, or '. $(BIN)/activate' to have seedsight on your path."

test: .venv/.dev browser
	PYTHONDONTWRITEBYTECODE= $(BIN)/pytest -q -n 2 --dist loadgroup --no-loadscope-reorder --durations 5

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check:
	PYTHON=$(PYTHON) bash .ci/check-wheel
	PYTHON=$(PYTHON) bash .ci/check-pi-install

weights: .venv/.dev
	$(BIN)/python -m seedsight.training.shipped --out src/seedsight/detection/weights

# The console's tests drive Chromium. Its shell is the same engine, and starts and draws faster.
browser:
	@command -v chromium-headless-shell >/dev/null || command -v chromium >/dev/null || { \
		as_root=$$([ "$$(id -u)" = 0 ] || echo sudo); \
		$$as_root apt-get update -qq && \
		$$as_root apt-get install -y -qq --no-install-recommends chromium-headless-shell fonts-liberation; }

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e .
	touch $@

# Most of PyTorch's and SciPy's modules are never imported, so compiling them all is wasted.
.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q --no-compile -e ".[dev]"
	touch $@ .venv/.run
