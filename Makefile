PYTHON ?= python3
BIN := .venv/bin
WORK := build/bench
PROTOS := $(wildcard protos/shotsift/v1/*.proto)
# Takes the output folder. Only query.proto has a service.
protoc = PATH="$(CURDIR)/$(BIN):$$PATH" && \
	python -m grpc_tools.protoc -Iprotos --python_out=$(1) --mypy_out=quiet:$(1) $(PROTOS) && \
	python -m grpc_tools.protoc -Iprotos --grpc_python_out=$(1) --mypy_grpc_out=quiet:$(1) \
		protos/shotsift/v1/query.proto

# The tests start many processes, so each module must be compiled only once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo servers models bytecode loops cluster test lint stubs banks bench

demo: .venv/installed
	$(BIN)/shotsift demo

# Idle threads of OpenMP and OpenBLAS would otherwise spin on a core that another worker needs.
test: .venv/installed-dev servers models bytecode loops
	$(BIN)/python -m compileall -q services
	OMP_WAIT_POLICY=PASSIVE OPENBLAS_NUM_THREADS=1 \
		$(BIN)/pytest -n 3 --dist loadgroup --no-loadscope-reorder --durations 10

cluster: .venv/installed servers
	$(BIN)/python deploy/local/servers.py

servers:
	bash deploy/local/fetch.sh

# Ahead of the tests, so that no download counts against a test's deadline.
models: .venv/installed-dev
	$(BIN)/python -c 'from shotsift.models import model_files as m; m.find_model(); m.imagenet_weights()'
	$(BIN)/python -c 'from shotsift.models import model_files as m; m.find_look_model()'
	$(BIN)/python tests/spoken.py

# Compiles what the tests import, or each worker would. `make test` reports any error.
bytecode: .venv/installed-dev
	$(BIN)/pytest --collect-only >/dev/null 2>&1 || true

loops: models
	$(BIN)/python tests/compile_loops.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	nice $(BIN)/mypy
	$(BIN)/lint-imports
	rm -rf build/stubs && mkdir -p build/stubs && $(call protoc,build/stubs)
	diff -r -x __init__.py -x __pycache__ build/stubs/shotsift/v1 services/shotsift/v1

stubs: .venv/installed-dev
	$(call protoc,services)

banks: .venv/installed
	$(BIN)/python -m shotsift.concepts.build

bench: .venv/installed-bench servers
	$(if $(DATA),,$(error Name the benchmark data: make bench DATA=folder))
	rm -rf $(WORK)
	$(BIN)/python benchmarks/accuracy.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/trained_concepts.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/confidence.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/alerts.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/false_marks.py $(DATA)
	$(BIN)/python benchmarks/stories.py
	$(BIN)/python benchmarks/bulk_export.py $(WORK)/export
	$(BIN)/python benchmarks/second_look.py
	$(BIN)/python benchmarks/crops.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/from_codes.py $(WORK)/cocoa $(WORK)/crops
	$(BIN)/python benchmarks/matches.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/substitution.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/search_speed.py $(DATA) --work $(WORK) --recall
	$(BIN)/python benchmarks/scan_speed.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/merge_speed.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/text_index.py $(DATA)
	$(BIN)/python benchmarks/text_search.py $(DATA) $(WORK)/text
	$(BIN)/python benchmarks/growth.py $(WORK)/growth
	$(BIN)/python benchmarks/sharding.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/fan_out.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/spreading.py $(WORK)/spreading
	$(BIN)/python benchmarks/load.py $(DATA) --work $(WORK)
	$(BIN)/python benchmarks/features.py $(DATA) --work $(WORK) --index $(WORK)/1M
	$(BIN)/python benchmarks/cpu_extraction.py
	$(BIN)/python benchmarks/indexing_speed.py $(DATA)/broadcast/mpeg2-576i.ts \
		$(DATA)/broadcast/captions-two-channels.ts
	$(BIN)/python benchmarks/indexing_speed.py $(DATA)/shots/*.mp4
	$(BIN)/python benchmarks/indexing_speed.py $(DATA)/shots/*.mp4 --loops 4 --runs 1
	$(BIN)/python benchmarks/indexing_speed.py $(DATA)/shots/*.mp4 --hd $(WORK)/hd
	$(BIN)/python benchmarks/detection_speed.py $(DATA)/shots/*.mp4 --work $(WORK)/hd
	$(BIN)/python benchmarks/decoding_shortcuts.py $(DATA) --work $(WORK)/hd
	$(BIN)/python benchmarks/brief_objects.py $(DATA)
	$(BIN)/python benchmarks/boundaries.py $(DATA)
	$(BIN)/python benchmarks/live_delay.py $(DATA)/shots/*.mp4 --no-look
	$(BIN)/python benchmarks/live_delay.py $(DATA)/shots/*.mp4
	$(BIN)/python benchmarks/speech.py $(DATA)
	$(BIN)/python benchmarks/screen_text.py $(DATA)
	$(BIN)/python benchmarks/together.py $(DATA) --work $(WORK)/together
	$(BIN)/python benchmarks/live_text.py $(DATA)
	$(BIN)/python benchmarks/soak.py
	$(BIN)/python benchmarks/bus_throughput.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt -e .
	touch $@

# uv unpacks torch's 5 GB far faster than pip does, and compiles nothing.
.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet -c constraints.txt uv
	UV_HTTP_TIMEOUT=180 $(BIN)/uv pip install --quiet -p $(BIN)/python -c constraints.txt -e '.[dev]'
	touch $@ .venv/installed

.venv/installed-bench: .venv/installed-dev
	$(BIN)/python -m pip install --quiet -c constraints.txt -e '.[bench]'
	touch $@
