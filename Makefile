# Short commands over CMake. Each first installs the Debian or Ubuntu packages that it lacks.
BUILD := build/release
JOBS ?= $(shell nproc)

.PHONY: demo build test

demo:
	@scripts/install_packages.sh build
	@test -e $(BUILD)/build.ninja || cmake --preset release
	cmake --build $(BUILD) --parallel $(JOBS) --target parsimony-classify parsimony-inspect
	$(BUILD)/bin/parsimony-classify --preset demo --out runs/demo-$(shell date +%Y%m%d-%H%M%S)

build:
	@scripts/install_packages.sh build
	@test -e $(BUILD)/build.ninja || cmake --preset release
	cmake --build $(BUILD) --parallel $(JOBS)

test:
	@scripts/install_packages.sh build test
	@$(MAKE) --no-print-directory build
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure
