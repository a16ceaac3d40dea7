# The tests of building elsewhere. Both take warnings as errors, and run what TESTS names.
#
# make test-current  the newest gcc and libraries of conda-forge; needs micromamba
# make test-musl     musl in place of glibc

STRICT = CFLAGS='$(CFLAGS) -Werror'
CURRENT = $(abspath $(BUILD))/current

# Only the build has the prefix on its PATH. The tools then find its libraries by their run path,
# which LD_LIBRARY_PATH may override, and the tests use the system's servers and programs.
test-current:
	@scripts/need build demo test
	@scripts/current-libraries '$(CURRENT)/prefix'
	@+PATH='$(CURRENT)/prefix/bin':"$$PATH" $(AGAIN) all units BUILD='$(CURRENT)' CC=gcc $(STRICT) \
		LDFLAGS='$(LDFLAGS) -Wl,--enable-new-dtags'
	@BUILD='$(CURRENT)' scripts/test $(TESTS)

MUSL = $(abspath $(BUILD))/musl
MACHINE = $(shell $(CC) -dumpmachine)
# The system's folders come after musl's, so that they supply only the other libraries.
ON_MUSL = BUILD='$(MUSL)' CC=musl-gcc $(STRICT) \
	CPPFLAGS='-idirafter /usr/include/$(MACHINE) -idirafter /usr/include'
MUSL_LINK = -L$(MUSL)/lib -L/usr/lib/$(MACHINE:-gnu=-musl) -L/usr/lib/$(MACHINE) \
	-Wl,-rpath,$(MUSL)/lib:/usr/lib/$(MACHINE),--allow-shlib-undefined
# These need none of the optional parts, whose libraries do not run on musl.
MUSL_TESTS = $(patsubst %,tests/%.bats,unit/unit package/demo put/csv put/split put/spool \
	deliver/archive deliver/calendar flow/compensate script/script)

# Every source is compiled. The optional parts are then left out, by hiding their libraries.
test-musl:
	@scripts/need build demo test musl
	@+$(AGAIN) objects '$(MUSL)/lib/libglibc.so' '$(MUSL)/lib/libarchive.so' $(ON_MUSL)
	@+PKG_CONFIG_LIBDIR='$(MUSL)/lib' $(AGAIN) all units $(ON_MUSL) MODULES= \
		LDFLAGS='$(MUSL_LINK)' LDLIBS='-Wl,--no-as-needed -lglibc'
	@BUILD='$(MUSL)' scripts/test $(or $(TESTS),$(MUSL_TESTS))

# The program that disrupts the crash tests is exempt, since they use glibc's extended globs.
PLAIN_SOURCES = $(filter-out libexec/xml/% tests/crash/disrupt.c,$(SOURCES))
objects: $(PLAIN_SOURCES:%.c=$(BUILD)/obj/%.o) $(XML_SOURCES:%.c=$(BUILD)/obj/%.pic.o)

$(BUILD)/lib/libglibc.so: LIBS = -shared
$(BUILD)/lib/libglibc.so: $(BUILD)/obj/tests/musl/glibc.pic.o
	$(LINK)

$(BUILD)/lib/libarchive.so: tests/musl/libarchive.ld
	install -D -m 644 $< $@

.PHONY: test-current test-musl objects
