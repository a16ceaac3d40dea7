# make             builds the tools into build/bin, and installs nothing
# make demo        runs share/examples/orders
# make test        runs the tests, or those that TESTS names
# make test-postgres  runs them on boxes in a PostgreSQL server of their own
# make test-current, make test-musl  run them on other libraries: see tests/portable.mk
# make sanitize    runs them under ASan and UBSan
# make lint        checks the code, the scripts and the manual
# make coverage    runs them on PostgreSQL, and some on a directory, and counts the lines that ran
# make torture     kills, power cuts, a model and fuzzing: see sagabox-guarantees(7)
# make bench       measures speed; see tests/bench/run
# make install     and the rest of packaging: see share/install.mk
#
# Those from demo to bench install the packages that they lack, where there is apt.

BUILD ?= build
HARDENING = -D_FORTIFY_SOURCE=2 -fstack-protector-strong -fstack-clash-protection
CFLAGS ?= -O2 -g $(HARDENING)
LDFLAGS ?= -Wl,-z,relro,-z,now

WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wwrite-strings -Wvla -Wundef
COMPILE = -std=c17 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -Ilib -I$(BUILD)/gen $(WARNINGS) \
	-ffunction-sections -fdata-sections

# The small libraries are linked in: loading each would cost a lone put more than using it does.
# Some systems have them only as shared libraries.
small = $(if $(findstring /,$(shell $(CC) -print-file-name=lib$1.a)),-l:lib$1.a,-l$1)
LIBS = $(call small,csv) $(call small,md) $(call small,pcre2-8)

LIBRARY = $(BUILD)/libsagabox.a
COMMON = $(BUILD)/libhelper.a
# mbox-serve is left out where libmicrohttpd is missing.
NO_SERVER := $(shell pkg-config libmicrohttpd gnutls 2>/dev/null || echo cmd/mbox-serve.c lib/serve/%)
OBJECTS = $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(NO_SERVER),$(wildcard lib/*/*.c lib/*/*/*.c)))
TOOLS = $(patsubst cmd/%.c,$(BUILD)/bin/%,$(filter-out $(NO_SERVER),$(wildcard cmd/*.c)))
# The helpers for PostgreSQL, ODBC and HTTP are left out where their libraries are missing.
POSTGRES_FLAGS := $(patsubst -I%,-isystem %,$(shell pkg-config --cflags libpq 2>/dev/null))
LEFT_OUT := $(shell pkg-config libpq 2>/dev/null || echo libexec/postgres.c) \
	$(shell pkg-config odbc 2>/dev/null || echo libexec/odbc.c) \
	$(shell pkg-config 'libcurl >= 7.85' 2>/dev/null || echo libexec/http.c libexec/tunnel.c)
LEFT_OUT += $(shell pkg-config libqpid-proton 2>/dev/null || echo libexec/amqp.c)
HELPERS = $(patsubst libexec/%.c,$(BUILD)/libexec/sagabox/%,$(filter-out $(LEFT_OUT),$(wildcard libexec/*.c)))
UNITS = $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))

# XML is a module that is loaded on demand, and is left out where its libraries are missing.
XML_FLAGS := $(patsubst -I%,-isystem %,$(shell xslt-config --cflags 2>/dev/null))
XML_SOURCES = $(wildcard libexec/xml/*.c) $(patsubst %,lib/base/%.c,buffer error memory)
MODULES = $(if $(XML_FLAGS),$(BUILD)/libexec/sagabox/xml.so)

all: $(TOOLS) $(HELPERS) $(MODULES)
units: $(UNITS)

$(BUILD)/bin/mbox-serve: LIBS += -lmicrohttpd -lgnutls
$(BUILD)/libexec/sagabox/unpack: LIBS = -larchive -lz
$(BUILD)/libexec/sagabox/sqlite: LIBS += -lsqlite3
$(BUILD)/libexec/sagabox/pack: LIBS = -larchive
$(BUILD)/libexec/sagabox/tunnel: LIBS = -lcurl
$(BUILD)/libexec/sagabox/postgres: LIBS = -lpq
$(BUILD)/libexec/sagabox/postgres: $(BUILD)/obj/libexec/postgres/values.o
$(BUILD)/libexec/sagabox/odbc: LIBS = -lodbc
$(BUILD)/libexec/sagabox/odbc: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard libexec/odbc/*.c))
$(BUILD)/libexec/sagabox/http: LIBS = -lcurl $(call small,md)
$(BUILD)/obj/libexec/postgres.o tidy/libexec/postgres.c: COMPILE += $(POSTGRES_FLAGS)
$(BUILD)/obj/libexec/postgres/values.o tidy/libexec/postgres/values.c: COMPILE += $(POSTGRES_FLAGS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/%.pic.o: %.c
	@mkdir -p $(@D)
	$(CC) $(COMPILE) $(XML_FLAGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fvisibility=hidden -MMD -MP -c -o $@ $<

$(BUILD)/gen/schema.h: schemas/embed.awk schemas/journal.sql $(wildcard schemas/migrations/*.sql)
	@mkdir -p $(@D)
	awk -f $^ >$@

$(patsubst %,$(BUILD)/obj/lib/journal/%.o,dump journal migrate): $(BUILD)/gen/schema.h

$(LIBRARY): $(OBJECTS)
$(COMMON): $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard libexec/common/*.c))
$(LIBRARY) $(COMMON):
	rm -f $@
	$(AR) rcs $@ $^

# Each program keeps only the functions that it can reach.
LINK = mkdir -p $(@D) && $(CC) $(CFLAGS) -Wl,--gc-sections $(LDFLAGS) -o $@ \
	$(filter-out %.a,$^) $(filter %.a,$^) $(LIBS) $(LDLIBS)

$(BUILD)/bin/%: $(BUILD)/obj/cmd/%.o $(LIBRARY)
	$(LINK)
$(BUILD)/libexec/sagabox/%: $(BUILD)/obj/libexec/%.o $(COMMON) $(LIBRARY)
	$(LINK)
$(BUILD)/libexec/sagabox/amqp: LIBS = -lqpid-proton
$(BUILD)/libexec/sagabox/amqp: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard libexec/amqp.c libexec/amqp/*.c)) \
		$(COMMON) $(LIBRARY)
	$(LINK)
$(BUILD)/libexec/sagabox/xml.so: LIBS = -shared -lexslt -lxslt -lxml2
$(BUILD)/libexec/sagabox/xml.so: $(XML_SOURCES:%.c=$(BUILD)/obj/%.pic.o)
	$(LINK)
$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY)
	$(LINK)

# These build in a second make, since until scripts/need has run there may be no compiler.
AGAIN = $(MAKE) -s --no-print-directory $(if $(findstring -j,$(MAKEFLAGS)),,-j$$(nproc))
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# As shared libraries, GCC's two runtimes disagree about where reports go.
# Linked in, they must be exported for the modules.
RUNTIMES = -rdynamic \
	$(if $(findstring clang,$(shell $(CC) --version 2>&1)),,-static-libasan -static-libubsan)
SANITIZED = BUILD='$(BUILD)/sanitize' CFLAGS='-O1 -g $(SANITIZERS)' LDFLAGS='$(RUNTIMES)'

demo:
	@scripts/need demo
	@+$(AGAIN) all
	@PATH='$(abspath $(BUILD))/bin':"$$PATH" share/examples/orders/demo

test:
	@scripts/need build demo test
	@+$(AGAIN) all units
	@BUILD='$(abspath $(BUILD))' scripts/test $(TESTS)

test-postgres:
	@scripts/need build demo test
	@+$(AGAIN) all units
	@BUILD='$(abspath $(BUILD))' scripts/with-postgres scripts/test $(TESTS)

sanitize:
	@scripts/need build
	@+SANITIZE=1 $(AGAIN) test $(SANITIZED)

bench:
	@scripts/need build bench
	@+$(AGAIN) all
	@PATH='$(abspath $(BUILD))/bin':"$$PATH" tests/bench/run $(WORKLOADS)

SOURCES = $(wildcard cmd/*.c lib/*/*.c lib/*/*/*.c libexec/*.c libexec/*/*.c tests/*/*.c)
HEADERS = $(wildcard lib/*/*.h lib/*/*/*.h libexec/*.h libexec/*/*.h tests/*/*.h)
SCRIPTS = $(shell grep -rlE '^(.!.*[/ ](sh|bash|bats)$$|. shellcheck shell=)' .ci scripts share tests)

lint:
	@scripts/need build lint
	@+$(AGAIN) lint-format lint-layers lint-headers lint-types lint-scripts lint-manual \
		lint-warnings $(SOURCES:%=tidy/%)
lint-format:
	clang-format --dry-run --Werror $(SOURCES) $(HEADERS)
lint-layers:
	scripts/layers
lint-headers:
	printf '#include "%s"\n' $(filter lib/%,$(HEADERS)) | $(CC) $(COMPILE) -Werror -fsyntax-only -xc -
lint-types:
	grep -rhoE '\b(struct|enum|union) \w+ \{' lib cmd libexec | \
		awk 'seen[$$2]++ == 1 { print "the type " $$2 " is defined twice"; wrong = 1 } END { exit wrong }'
lint-scripts:
	shellcheck -x -P SCRIPTDIR $(SCRIPTS)
lint-manual:
	mandoc -Tlint -Wwarning man/*.[1-8]
lint-warnings:
	$(MAKE) all units BUILD='$(BUILD)/lint' CFLAGS='-O2 -Werror $(HARDENING)'
tidy/%: % $(BUILD)/gen/schema.h
	clang-tidy --quiet $< -- $(COMPILE) $(XML_FLAGS) -fno-caret-diagnostics

clean:
	rm -rf $(BUILD)

include share/install.mk
include tests/portable.mk
include tests/torture.mk

.PHONY: all units demo test test-postgres sanitize bench clean
.PHONY: lint lint-format lint-layers lint-headers lint-types lint-scripts lint-manual lint-warnings
# These would be deleted after the link. Naming more would keep make from building an object that is
# missing though its source is old, as happens when a library is installed after the first build.
.SECONDARY: $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard cmd/*.c libexec/*.c tests/*/*.c))
.DELETE_ON_ERROR:
-include $(wildcard $(BUILD)/obj/*/*.d $(BUILD)/obj/*/*/*.d $(BUILD)/obj/*/*/*/*.d)
