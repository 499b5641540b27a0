# The native tests (docs/building.md) and the check on a real GPU (docs/gpu.md).
.PHONY: test-native test-neon gpu-check
SLOW_SUITES += test-native test-neon

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

# $(call needs,PROGRAMS,WHAT): true if all are installed. If not, a named skip, or a failure in CI.
needs = { missing=$$(for program in $(1); do command -v $$program >/dev/null || printf ' %s' $$program; done); \
	[ -z "$$missing" ] || if [ -n "$$CI" ]; then echo "FAILED $(2): CI needs$$missing" >&2; exit 1; \
	else echo "SKIPPED $(2): not installed:$$missing" >&2; false; fi; }

# $(call native,FOLDER,OPTIONS): configure, build and test.
native = cmake -S . -B build/$(1) --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF $(2) \
	&& MAKEFLAGS=--no-print-directory cmake --build build/$(1) --parallel $(JOBS) \
	&& ctest --test-dir build/$(1) --parallel $(JOBS) --timeout $(TEST_TIMEOUT) --output-on-failure --no-tests=error

test-native:
	@$(call needs,cmake,the native tests) || exit 0; \
	if $(call needs,nvcc,compiling the CUDA kernels); then cuda=ON; else cuda=OFF; fi; \
	$(call native,native,-DFEDGRAPH_CUDA=$$cuda -DFEDGRAPH_SANITIZE=ON $(if $(CI),-DFEDGRAPH_SHIM=ON))

test-neon:
	@$(call needs,cmake aarch64-linux-gnu-g++ qemu-aarch64,the NEON tests) || exit 0; \
	$(call native,neon,-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
		-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 \
		-DCMAKE_EXE_LINKER_FLAGS=-static -DFEDGRAPH_CPU_FLAGS= -DFEDGRAPH_CUDA=OFF -DFEDGRAPH_SHIM=OFF)

# With the ambient Python, as a GPU machine has its own torch and may have no network.
gpu-check: export FEDGRAPH_CACHE ?= $(CURDIR)/build/gpu-check
gpu-check:
	$(PYTHON) -m benchmarks.gpu_check
