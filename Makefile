# Short commands over CMake. Each first installs the Debian or Ubuntu packages that it lacks.
BUILD := build/release
JOBS ?= $(shell nproc)

.PHONY: demo build test

demo:
	@scripts/install_packages.sh demo
	@test -e $(BUILD)/build.ninja || { echo "The first build takes a few minutes."; cmake --preset release -DPARSIMONY_DEMO=ON; }
	cmake --build $(BUILD) --parallel $(JOBS) --target parsimony-classify parsimony-inspect
	$(BUILD)/bin/parsimony-classify --preset demo --out runs/demo-$(shell date +%Y%m%d-%H%M%S)

build:
	@scripts/install_packages.sh build
	@grep -qs PARSIMONY_DEMO:BOOL=OFF $(BUILD)/CMakeCache.txt && test -e $(BUILD)/build.ninja || cmake --preset release -DPARSIMONY_DEMO=OFF
	cmake --build $(BUILD) --parallel $(JOBS)

test:
	@scripts/install_packages.sh build test
	@$(MAKE) --no-print-directory build
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --label-exclude slow
