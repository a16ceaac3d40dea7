# The tests of the promise. sagabox-guarantees(7) says what they do, and which variables size them.

CRASH_OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(addprefix tests/crash/,call.c disrupt.c platter.c))
FUZZERS = $(patsubst tests/fuzz/%.c,$(BUILD)/fuzzers/%,$(wildcard tests/fuzz/*.c))
FUZZ_BUILD = $(abspath $(BUILD))/fuzz
COVERAGE_BUILD = $(abspath $(BUILD))/coverage
WITH_TOOLS = BUILD='$(realpath $(BUILD))' PATH='$(abspath $(BUILD))/bin':"$$PATH"

IN_TURN = $(MAKE) -s --no-print-directory -j1 -k

$(BUILD)/disrupt: $(CRASH_OBJECTS) $(LIBRARY)
	$(LINK)

$(BUILD)/pause.so: LIBS = -shared -lsqlite3
$(BUILD)/pause.so: $(BUILD)/obj/tests/crash/pause.pic.o
	$(LINK)

# A tool that takes no notice when it has lost its work to another: a harmless function stands in.
$(BUILD)/unfenced/%: $(BUILD)/obj/cmd/%.o $(LIBRARY)
	$(LINK) -Wl,--wrap=db_fail_fence,--defsym=__wrap_db_fail_fence=db_name

fuzzers: $(FUZZERS)
$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(LIBRARY)
	$(LINK) -fsanitize=fuzzer

torture torture-sample: torture-tools
# Most of these use one processor, so they go on beside the crashes.
torture:
	@+$(IN_TURN) -j2 crash wal-reset mutants full-size storm siege soak overdraft queue-to-queue; status=$$?; \
		$(IN_TURN) model fuzz && exit $$status

# Without what depends on timing.
torture-sample:
	@+MODES='kill bystander hangup cut cut-bytes torn kill-cut eio-cut enospc fill eio' STRIDE=64 \
		FUZZ_RUNS=3000 $(IN_TURN) crash wal-reset fuzz

torture-tools:
	@scripts/need build test torture
	@+$(AGAIN) all $(BUILD)/disrupt $(BUILD)/pause.so $(BUILD)/unfenced/mbox-sub

crash: torture-tools
	@$(WITH_TOOLS) tests/crash/run $(SCENARIOS)

mutants storm siege soak overdraft queue-to-queue wal-reset: torture-tools
	@$(WITH_TOOLS) tests/crash/$@

full-size: torture-tools
	@$(WITH_TOOLS) scripts/test tests/crash/full-size.bats

model:
	@scripts/need build test
	@+$(AGAIN) all $(SANITIZED)
	@PATH='$(abspath $(BUILD))/sanitize/bin':"$$PATH" node tests/model/main.mjs

fuzz: torture-tools
	@+$(AGAIN) fuzzers BUILD='$(FUZZ_BUILD)' CC=clang LDFLAGS= WARNINGS= \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link $(SANITIZERS)'
	@$(WITH_TOOLS) FUZZERS='$(FUZZ_BUILD)/fuzzers' tests/fuzz/run $(TARGETS)

# The counters are in mapped files, so a process makes no calls to save them, and may be killed.
COVERED = BUILD='$(COVERAGE_BUILD)' CC=clang WARNINGS= \
	CFLAGS='-O1 -fprofile-instr-generate=$(COVERAGE_BUILD)/counts/%m%c -fcoverage-mapping' \
	CPPFLAGS='-mllvm -runtime-counter-relocation -fprofile-update=atomic'

# Most code is the same for both kinds of box, so on a directory only these files are run.
DIRECTORY_TESTS = $(shell grep -l skip_if_postgres tests/*/*.bats | grep -v ^tests/crash/)

coverage:
	@scripts/need build coverage
	@rm -rf '$(COVERAGE_BUILD)/counts'
	@+$(AGAIN) all units $(COVERED)
	@+$(IN_TURN) test $(COVERED) TESTS='$(DIRECTORY_TESTS)'; status=$$?; \
		$(IN_TURN) test-postgres count-lines $(COVERED) && exit $$status

count-lines:
	@scripts/coverage '$(BUILD)'

.PHONY: torture torture-sample torture-tools crash mutants storm siege soak overdraft fuzz fuzzers
.PHONY: queue-to-queue wal-reset model full-size coverage count-lines
