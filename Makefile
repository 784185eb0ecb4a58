# Needs only Python 3.11+ and make. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
FOLDERS := app core gen detector candidates vertexing tagging fitting validation

.PHONY: demo test lint install calibrate

demo: install
	mkdir -p demo
	$(BIN)/y4s generate jpsi-ks -n 1e5 --seed 1 -o demo/sample.root --force
	$(BIN)/y4s fit cp demo/sample.root
	$(BIN)/y4s validate -o demo/report --force

test: install
	$(BIN)/pytest -n 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p y4s
	$(BIN)/lint-imports

# A strict editable install links each file, so it is redone when the list of files changes.
SOURCES := $(shell find $(FOLDERS) -type f -not -path '*/__pycache__/*' | sort | cksum | cut -d' ' -f1)
install: .venv/installed-$(SOURCES)

.venv/installed-$(SOURCES): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".[dev]" --config-settings editable_mode=strict
	rm -f .venv/installed-*
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# After any change of physics, remake what is shipped for each detector. It takes 25 CPU minutes and 6 GB.
DETECTORS := $(basename $(notdir $(wildcard detector/data/*.toml)))
calibrate: install
	for name in $(DETECTORS); do \
	    $(BIN)/y4s tagger train --detector $$name -n $$(test $$name = belle2 && echo 8e5 || echo 2e6) \
	        -o tagging/data/$$name.npz --force && \
	    $(BIN)/y4s validate --calibrate-only --detector $$name -n 5e5 -o fitting/data/$$name.toml --force \
	    || exit 1; \
	done
	$(BIN)/y4s tagger train-charm -o tagging/data/charm-belle2.npz --force
