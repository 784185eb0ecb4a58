# Needs only Python 3.11+ and make. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
FOLDERS := app core gen detector candidates vertexing tagging fitting validation

# A strict editable install links each file, so it is redone when the list of files changes.
SOURCES := $(shell find $(FOLDERS) -type f -not -path '*/__pycache__/*' | sort | cksum | cut -d' ' -f1)

.PHONY: demo test lint docs install calibrate

# A CP fit of signal events; the B+ lifetime from generic B pairs, found without the truth; and the report.
demo: .venv/installed-$(SOURCES)-plain
	mkdir -p demo
	$(BIN)/y4s generate jpsi-ks -n 1e5 --seed 1 -o demo/sample.root --force
	$(BIN)/y4s fit cp demo/sample.root --plot demo/cp.png --force
	$(BIN)/y4s generate generic --reconstruct d0-pi -n 2e6 --seed 1 -o demo/candidates.root --force
	$(BIN)/y4s fit lifetime demo/candidates.root --plot demo/lifetime.png --force
	$(BIN)/y4s validate -o demo/report --force

# The two workers fill two cores, so further threads of NumPy's would only wait.
test: install
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p y4s
	$(BIN)/lint-imports

# A broken link or anchor is an error.
docs: .venv/installed-$(SOURCES)-docs
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs site

install: .venv/installed-$(SOURCES)-dev

# The last word names the extra, or is "plain" for none.
.venv/installed-$(SOURCES)-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -e ".$(if $(filter-out plain,$*),[$*])" --config-settings editable_mode=strict
	rm -f $(filter-out .venv/installed-$(SOURCES)-%,$(wildcard .venv/installed-*))
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# After any change of physics, remake what is shipped for each detector. It takes about a CPU hour and 6 GB.
DETECTORS := $(basename $(notdir $(wildcard detector/data/*.toml)))
# The kinds of signal vertex with a shipped set, and the events that give each 500,000 selected ones or more.
# Any other kind is calibrated on first use.
VERTICES := jpsi-ks:2e6 jpsi-k:1.5e6 d-pi:2e6
SVD1_VERTICES := dstar-pi:3e6 jpsi-kl:2e6 d0-pi:2e6 dstar-rho:4e6 dstar-lnu:4e6
CALIBRATE := $(BIN)/y4s validate --calibrate-only --force
calibrate: install
	for name in $(DETECTORS); do \
	    $(BIN)/y4s tagger train-charm --detector $$name -n 1.5e6 -o tagging/data/charm-$$name.npz --force && \
	    $(BIN)/y4s tagger train --detector $$name -n 1.5e6 $$(case $$name in belle-*) echo --belle-inputs;; esac) \
	        -o tagging/data/$$name.npz --force && \
	    $(CALIBRATE) --detector $$name -n 5e5 -o fitting/data/$$name.toml && \
	    $(CALIBRATE) --detector $$name -n 5e5 --form reduced -o fitting/data/$$name-reduced.toml || exit 1; \
	    for kind in $(VERTICES) $$(case $$name in belle-svd1) echo $(SVD1_VERTICES);; \
	        belle2*) echo dstar-pi:2.5e6;; *) echo dstar-pi:3e6;; esac); do \
	        $(CALIBRATE) --detector $$name -n $${kind#*:} --form full --decay $${kind%:*} \
	            -o fitting/data/$$name-$${kind%:*}.toml || exit 1; \
	    done; \
	done
