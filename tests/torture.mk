# The tests of the promise. sagabox-guarantees(7) says what they do, and which variables size them.

CRASH_OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/crash/*.c))
FUZZERS = $(patsubst tests/fuzz/%.c,$(BUILD)/fuzzers/%,$(wildcard tests/fuzz/*.c))
FUZZ_BUILD = $(abspath $(BUILD))/fuzz
COVERAGE_BUILD = $(abspath $(BUILD))/coverage
WITH_TOOLS = BUILD='$(realpath $(BUILD))' PATH='$(abspath $(BUILD))/bin':"$$PATH"

IN_TURN = $(MAKE) -s --no-print-directory -j1 -k

$(BUILD)/disrupt: $(CRASH_OBJECTS) $(LIBRARY)
	$(LINK)

# A tool that takes no notice when it has lost its work to another: a harmless function stands in.
$(BUILD)/unfenced/%: $(BUILD)/obj/cmd/%.o $(LIBRARY)
	$(LINK) -Wl,--wrap=db_fail_fence,--defsym=__wrap_db_fail_fence=db_name

fuzzers: $(FUZZERS)
$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(LIBRARY)
	$(LINK) -fsanitize=fuzzer

torture torture-sample: torture-tools
torture:
	@+$(IN_TURN) crash mutants storm fuzz soak

# Without what depends on timing.
torture-sample:
	@+MODES='kill bystander cut cut-bytes kill-cut eio-cut enospc fill eio' STRIDE=64 \
		FUZZ_RUNS=3000 $(IN_TURN) crash fuzz

torture-tools:
	@scripts/need build test torture
	@+$(AGAIN) all $(BUILD)/disrupt $(BUILD)/unfenced/mbox-sub

crash: torture-tools
	@$(WITH_TOOLS) tests/crash/run $(SCENARIOS)

mutants storm soak: torture-tools
	@$(WITH_TOOLS) tests/crash/$@

fuzz: torture-tools
	@+$(AGAIN) fuzzers BUILD='$(FUZZ_BUILD)' CC=clang LDFLAGS= WARNINGS= \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link $(SANITIZERS)'
	@$(WITH_TOOLS) FUZZERS='$(FUZZ_BUILD)/fuzzers' tests/fuzz/run $(TARGETS)

coverage:
	@rm -f '$(COVERAGE_BUILD)'/obj/*/*.gcda '$(COVERAGE_BUILD)'/obj/*/*/*.gcda
	-@+$(AGAIN) test BUILD='$(COVERAGE_BUILD)' CC=gcc CFLAGS='-O0 --coverage'
	@scripts/coverage '$(COVERAGE_BUILD)'

.PHONY: torture torture-sample torture-tools crash mutants storm soak fuzz fuzzers coverage
