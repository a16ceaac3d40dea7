# The tests of the promise: see sagabox-guarantees(7).

CRASH_OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard tests/crash/*.c))
FUZZERS = $(patsubst tests/fuzz/%.c,$(BUILD)/fuzzers/%,$(wildcard tests/fuzz/*.c))
FUZZ_BUILD = $(abspath $(BUILD))/fuzz
WITH_TOOLS = BUILD='$(abspath $(BUILD))' PATH='$(abspath $(BUILD))/bin':"$$PATH"

$(BUILD)/disrupt: $(CRASH_OBJECTS) $(LIBRARY)
	$(LINK)

fuzzers: $(FUZZERS)
$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(LIBRARY)
	$(LINK) -fsanitize=fuzzer

fuzz:
	@scripts/need build torture
	@+$(AGAIN) all
	@+$(AGAIN) fuzzers BUILD='$(FUZZ_BUILD)' CC=clang LDFLAGS= \
		CFLAGS='-O1 -g -fsanitize=fuzzer-no-link $(SANITIZERS)'
	@$(WITH_TOOLS) FUZZERS='$(FUZZ_BUILD)/fuzzers' tests/fuzz/run $(TARGETS)

.PHONY: fuzz fuzzers
