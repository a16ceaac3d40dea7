BUILD ?= build
CFLAGS ?= -O2 -g

WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wwrite-strings -Wvla -Wundef
COMPILE = -std=c17 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Ilib -I$(BUILD)/gen $(WARNINGS)

# The small libraries are linked in: loading each would cost a lone put more than using it does.
LIBS = -lsqlite3 -l:libcsv.a -l:libmd.a

LIBRARY = $(BUILD)/libsagabox.a
OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard lib/*/*.c))
TOOLS = $(patsubst cmd/%.c,$(BUILD)/bin/%,$(wildcard cmd/*.c))
HELPERS = $(patsubst libexec/%.c,$(BUILD)/libexec/sagabox/%,$(wildcard libexec/*.c))
UNITS = $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))

all: $(TOOLS) $(HELPERS)
units: $(UNITS)

$(BUILD)/libexec/sagabox/unpack: LIBS = -larchive -lz
$(BUILD)/libexec/sagabox/pack: LIBS = -larchive

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/gen/%.inc: schemas/%.sql
	@mkdir -p $(@D)
	sed -e 's/ *--.*//' -e 's/^ *//' -e '/^$$/d' -e 's/.*/"& "/' -e 's/; "$$/",/' $< >$@

$(BUILD)/obj/lib/journal/journal.o: $(BUILD)/gen/sqlite.inc

$(LIBRARY): $(OBJECTS)
	rm -f $@
	$(AR) rcs $@ $^

LINK = mkdir -p $(@D) && $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) $(LDLIBS)

$(BUILD)/bin/%: $(BUILD)/obj/cmd/%.o $(LIBRARY)
	$(LINK)
$(BUILD)/libexec/sagabox/%: $(BUILD)/obj/libexec/%.o $(LIBRARY)
	$(LINK)
$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY)
	$(LINK)

clean:
	rm -rf $(BUILD)

.PHONY: all units clean
.SECONDARY:
.DELETE_ON_ERROR:
-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d)
