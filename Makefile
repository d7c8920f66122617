# A thin layer over CMake and scripts/. Each target installs what it lacks.
PREFIX ?= $(HOME)/.local
PACKAGES ?= build/packages
PYTHON ?= /usr/bin/python3
CONFIGURE = cmake -S . -G Ninja --log-level=WARNING
# Three tests at a time keep two cores busy, since many of them wait.
# Some of them run make, which must not look for this one's job server.
PYTEST = MAKEFLAGS= $(PYTHON) -m pytest -q -n3 --dist loadfile
MAKEFLAGS += --no-print-directory

.PHONY: all demo test test-plain test-sanitized lint format bench fuzz soak install package clean
.PHONY: test-ports deb tarball conda windows zip aarch64 aarch64-configured tarball-aarch64
.PHONY: strict-build sanitized-build

all: build/build.ninja
	@cmake --build build

build/build.ninja:
	@scripts/setup.sh build
	@$(CONFIGURE) -B build

build-sanitized/build.ninja:
	@scripts/setup.sh build
	@$(CONFIGURE) -B build-sanitized -DAUGER_SANITIZE=address,undefined

# Cross-builds build-windows/auger.exe. The libraries' folder is named after their recipe.
windows:
	@scripts/setup.sh windows
	@libraries=$$(scripts/windows-libraries.sh) && $(CONFIGURE) -B build-windows \
		-DCMAKE_TOOLCHAIN_FILE=cmake/windows/toolchain.cmake -DWINDOWS_LIBRARIES="$$libraries"
	@cmake --build build-windows

# Cross-builds build-aarch64/auger, and prepares the guest of scripts/in-aarch64-guest.sh.
aarch64: aarch64-configured
	@cmake --build build-aarch64

aarch64-configured:
	@scripts/setup.sh aarch64
	@mkdir -p build-aarch64
	@system=$$(scripts/aarch64/sysroot.sh) && ln -sfn "$$system" build-aarch64/system
	@$(CONFIGURE) -B build-aarch64 --no-warn-unused-cli -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64/toolchain.cmake

demo: all
	@scripts/demo.sh

# Each end-to-end test runs once: a slow one on the plain build, and any other under sanitizers.
test:
	@scripts/setup.sh test
	@$(MAKE) strict-build
	@$(MAKE) -j2 test-plain meanwhile-sanitized-build MARKS=slow
	@$(MAKE) test-sanitized

# Makes a target on what the tests leave of the cores. It must yield, since a recorder that is kept
# from the CPU loses samples.
meanwhile-%:
	@nice -n 19 $(MAKE) $* >build/$*.log 2>&1 || { cat build/$*.log; false; }

strict-build: build/build.ninja
	@$(CONFIGURE) -B build -DAUGER_WERROR=ON
	@cmake --build build --target all unit_tests bench_helpers

sanitized-build: build-sanitized/build.ninja
	@cmake --build build-sanitized --target all unit_tests

test-plain: build/build.ninja
	@cmake --build build --target all unit_tests
	@ctest --test-dir build --output-on-failure -j2 --no-tests=error
	@AUGER_BUILD=build $(PYTEST) --durations=10 -m "$(MARKS)"

test-sanitized: sanitized-build
	@ctest --test-dir build-sanitized --output-on-failure -j2 --no-tests=error
	@AUGER_BUILD=build-sanitized $(PYTEST) -m "not slow"

# What needs a second toolchain or a cluster. Slurm's tests mostly wait, beside the others.
test-ports: all windows aarch64
	@scripts/setup.sh ports
	@cmake --build build --target validate installable
	@cmake --build build-aarch64 --target unit_tests installable
	@scripts/lint.sh --windows
	@scripts/lint.sh --aarch64
	@AUGER_BUILD=build $(PYTEST) --durations=5 tests/ports

lint: build/build.ninja
	@scripts/setup.sh test
	@scripts/lint.sh

format:
	@scripts/lint.sh --fix

# `make bench ONLY=record` runs bench/bench_record.py alone, and `ONLY=record.crowd` one part of it.
# `make bench RELEASE=COMMIT` times the main figures in turns with that commit's build.
bench: all $(if $(filter windows,$(or $(ONLY),windows)),windows)
	@scripts/setup.sh bench
	@cmake --build build --target bench_helpers
ifdef RELEASE
	@other=$$(scripts/build-commit.sh $(RELEASE)) && $(PYTHON) bench/paired.py "$$other" $(ONLY)
else
	@$(PYTHON) bench/run.py $(ONLY)
endif

# Ten minutes for each parser, or FUZZ_SECONDS. `ONLY=ring` chooses one.
fuzz:
	@scripts/setup.sh test
	@$(CONFIGURE) -B build-fuzz -DCMAKE_C_COMPILER=clang -DAUGER_SANITIZE=address,undefined,fuzzer-no-link
	@cmake --build build-fuzz --target fuzzers
	@$(PYTHON) tests/fuzz/run.py $(ONLY)

# `make soak RUNS=1000` chooses the number of recordings. A quarter as many run under TSan first.
RUNS ?= 2000
soak: all
	@scripts/setup.sh test
	@$(CONFIGURE) -B build-threads -DAUGER_SANITIZE=thread
	@cmake --build build-threads --target all validate
	@cmake --build build --target validate
	@AUGER_BUILD=build-threads $(PYTHON) tests/soak/soak.py $$(($(RUNS) / 4))
	@$(PYTHON) tests/soak/soak.py $(RUNS)

install: build/build.ninja
	@cmake --build build --target installable
	@cmake --install build --prefix "$(PREFIX)"

package: deb tarball tarball-aarch64 zip

deb: build/build.ninja
	@scripts/setup.sh package
	@cmake --build build --target installable
	@packaging/deb.sh "$(PACKAGES)"

tarball:
	@scripts/setup.sh tarball
	@packaging/tarball.sh "$(PACKAGES)"

tarball-aarch64: build/build.ninja aarch64
	@cmake --build build --target reference
	@cmake --build build-aarch64 --target installable
	@packaging/tarball-aarch64.sh "$(PACKAGES)"

zip: windows
	@packaging/zip.sh "$(PACKAGES)"

conda: tarball
	@scripts/setup.sh ports
	@packaging/conda/build.sh "$(PACKAGES)"

clean:
	rm -rf build build-*
