# `make help` lists the tasks. `make test` needs only Go and a C compiler;
# .ci/run installs what the others need.

VERSION ?= $(shell git describe --tags --always --dirty)
PYTHON ?= python3
CUDA_HOME ?= /usr/local/cuda/targets/x86_64-linux
GORGONIA = CGO_CFLAGS=-I$(CUDA_HOME)/include CGO_LDFLAGS=-L$(CUDA_HOME)/lib/stubs
ARM64 = GOARCH=arm64 CGO_ENABLED=1 CC=aarch64-linux-gnu-gcc QEMU_LD_PREFIX=/usr/aarch64-linux-gnu

# Cached findings name the files of the checkout that made them, so checkouts cannot share a cache.
export GOLANGCI_LINT_CACHE = $(CURDIR)/build/lint

# The packages whose results depend on how the arithmetic is compiled.
ARITHMETIC = ./cpu/... ./ops ./tensor ./examples/wordvec ./examples/glove

.PHONY: help build build-gorgonia test-gorgonia test test-thorough test-race test-arm64 test-builds test-gpu test-cuda-standin test-npu test-ptx \
	libsheaf test-c wheel test-python test-install test-released test-interop fuzz lint \
	generate check-generated npu-standin cuda-standin test-bench bench dist clean

help: ## list the tasks
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## build the command into build/sheaf
	go build -o build/sheaf ./cmd/sheaf

# The example device is plain and slow, so it takes the short tier here.
test: ## run the tests
	go test $$(go list ./... | grep -v /examples/plaindevice)
	go test -short ./examples/plaindevice

test-thorough: ## run the quick tier on every CPU path and on the example device
	go test ./cpu -run Conformance -thorough
	go test ./examples/plaindevice

test-race: ## run the short tests under the race detector
	go test -race -short ./...

test-arm64: ## run the short tests on arm64 (needs qemu-aarch64 and aarch64-linux-gnu-gcc)
	$(ARM64) go test -short -exec 'qemu-aarch64 -cpu max' ./...

test-builds: ## run the short tests without assembly, with fused multiply-adds, and on 32 bits
	go test -short -tags purego $(ARITHMETIC)
	GOAMD64=v3 go test -short $(ARITHMETIC)
	GOARCH=386 go test -short ./...

test-gpu: ## run the CUDA tests on a real GPU; TAGS=gorgonia for that binding
	SHEAF_REQUIRE_GPU=1 go test -count=1 -tags '$(TAGS)' ./cuda/... $(if $(TAGS),./examples/gorgonia)

test-cuda-standin: cuda-standin ## run the CUDA tests and the quick tier on the stand-in for the driver
	scripts/test-cuda-standin.sh

# On arm64, test-arm64 has aclnn.
test-npu: ## run the long NPU tests on the stand-in, through both interfaces (needs what test-arm64 does)
	go test ./npu -skip 'TestConformance.' -thorough
	go test ./npu -short -run 'TestConformance.' -thorough
	$(ARM64) go test -exec 'qemu-aarch64 -cpu max' ./npu -short -run 'TestConformance$$/aclop' -thorough

test-ptx: ## assemble the PTX for five generations of GPU (needs ptxas 12.9)
	scripts/test-ptx.sh

libsheaf: ## build the C library and its header into build/
	go build -buildmode=c-shared -o build/libsheaf.so ./libsheaf
	rm build/libsheaf.h
	cp libsheaf/sheaf.h build/

test-c: libsheaf cuda-standin ## run the C example and the C library's tests; DLPACK=folder tries a dlpack.h too
	scripts/test-c.sh $(DLPACK)

wheel: ## build the Python package into dist/ (needs Python 3.11 or later, with pip and setuptools)
	rm -rf python/build dist/sheaf-*.whl
	$(PYTHON) -m pip wheel --quiet --no-build-isolation --no-deps --wheel-dir dist ./python

test-python: wheel ## test that wheel (needs NumPy and PyTorch), on a GPU too if PyTorch has one
	scripts/test-python.sh $(PYTHON)

build-gorgonia: ## build and lint the gorgonia binding, against the CUDA 12 toolkit in CUDA_HOME
	$(GORGONIA) go build -tags gorgonia -o build/sheaf-gorgonia ./cmd/sheaf
	$(GORGONIA) golangci-lint run --build-tags gorgonia ./cuda/... ./examples/gorgonia

test-gorgonia: cuda-standin ## test that binding and its example on the stand-in for the driver
	$(GORGONIA) LD_LIBRARY_PATH=$(CURDIR)/build/standin/lib64 SHEAF_REQUIRE_GPU=1 \
		go test -count=1 -short -tags gorgonia -skip 'Conformance|Kernels' ./cuda ./examples/gorgonia

test-install: ## install the last commit as a user would, and cross-compile (needs qemu-user)
	scripts/test-install.sh

test-released: ## run the released examples, unchanged, against this library (needs the git history)
	scripts/test-released.sh

test-interop: ## run the code of docs/interop.md, which is a module of its own
	cd examples/interop && go test ./...

fuzz: ## fuzz the file parsers briefly
	scripts/fuzz.sh

lint: ## run vet, golangci-lint, ruff and mypy
	go vet ./...
	GOARCH=arm64 go vet ./cpu/...
	golangci-lint run ./...
	cd cpu/asm/_gen && golangci-lint run ./...
	cd examples/interop && golangci-lint run ./...
	cd bench && ruff check . && ruff format --check . && mypy .
	cd python && ruff check . && ruff format --check . && mypy .

generate: ## regenerate the assembly, the PTX and the Python functions (needs nvcc 12.9)
	go generate ./...

check-generated: ## fail if generate or go mod tidy would change a file
	go mod tidy -diff
	scripts/unchanged-by.sh $(MAKE) generate

npu-standin: ## build the stand-in for the Ascend libraries into build/standin/lib64
	$(MAKE) -C npu/internal/standin OUT=$(CURDIR)/build/standin/lib64

cuda-standin: ## build the stand-in for the CUDA driver into build/standin/lib64 (needs g++ 12 on amd64)
	$(MAKE) -C cuda/internal/standin OUT=$(CURDIR)/build/standin/lib64

test-bench: ## test the Python that compares Sheaf with its peers
	cd bench && python3 -m unittest

bench: ## time Sheaf and its peers side by side; DEVICE=cuda for a GPU (needs micromamba)
	bench/run

dist: ## build the command's archives and their checksums into dist/ (needs gcc for amd64 and arm64)
	scripts/dist.sh $(VERSION)

clean: ## remove what the other tasks built
	rm -rf build dist python/build python/*.egg-info
