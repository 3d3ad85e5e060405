GOLANGCI_LINT := build/golangci-lint-v2.15.0
VENV := build/venv
RUNTIME := bin/libonnxruntime.so
TRAINING := detectors/training

# The corpus tests read public data from $WEIR_SHARED. The system tests need root, and the programs that .ci/run installs.
SYSTEM_TAGS := netns,browser,suricata
comma := ,
TEST_TAGS := onnx$(if $(WEIR_SHARED),$(comma)corpus)$(if $(WEIR_SYSTEM_TESTS),$(comma)$(SYSTEM_TAGS))

.PHONY: build demo test lint bench clean compiler

build:
	@.ci/need cc || echo "There is no C compiler, so weir will run the forest alone." >&2
	go build -trimpath -o bin/weir ./cmd/weir
	@$(MAKE) --no-print-directory --silent $(RUNTIME) || echo "ONNX Runtime could not be fetched, so weir will run the forest alone." >&2

demo: build
	rm -rf build/demo
	bin/weir replay docs/demo/demo.pcap --hashes docs/demo/hashes.txt -l build/demo

test: compiler $(RUNTIME) $(VENV)/installed
	@.ci/need objdump:binutils tcpdump
	WEIR_ONNXRUNTIME=$(abspath $(RUNTIME)) go test -pgo=off -race -timeout 30m -tags $(TEST_TAGS) ./...
	go build -trimpath -o bin/weir ./cmd/weir
	cd $(TRAINING) && WEIR=$(abspath bin/weir) $(abspath $(VENV))/bin/pytest -q

lint: compiler $(GOLANGCI_LINT) $(VENV)/installed
	$(GOLANGCI_LINT) run
	go vet -tags onnx,corpus,$(SYSTEM_TAGS) ./...
	@.ci/need npx:npm
	cd sensor/console/ui && npx --yes oxlint@1.100.0
	$(VENV)/bin/ruff check $(TRAINING)
	$(VENV)/bin/ruff format --check $(TRAINING)
	cd $(TRAINING) && $(abspath $(VENV))/bin/mypy

include deploy/deploy.mk

bench: build
	go run ./cmd/weir-bench $(CAPTURES)

clean:
	rm -rf bin build

# The race detector and ONNX Runtime need cgo.
compiler:
	@.ci/need cc

$(RUNTIME): detectors/codebert/fetch-onnxruntime.sh
	@.ci/need pip
	$< $(@D)

$(GOLANGCI_LINT):
	GOBIN=$(abspath $(@D)) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(lastword $(subst -, ,$@))
	mv $(@D)/golangci-lint $@

$(VENV)/installed: $(TRAINING)/pyproject.toml
	@.ci/need venv openmp
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --editable '$(TRAINING)[check]'
	touch $@
