# make install     installs under PREFIX, staged in DESTDIR if that is given
# make uninstall   removes the same files
# make dist        packs the last commit as build/sagabox-VERSION.tar.gz
# make deb         builds a Debian package of that, in build/deb
# make installcheck  tries the package and a clone as an ordinary user; needs root

PREFIX ?= /usr/local
ZSHDIR ?= $(PREFIX)/share/zsh/site-functions
BASHDIR ?= $(PREFIX)/share/bash-completion/completions
VIMDIR ?= $(PREFIX)/share/vim/vimfiles
UNITDIR ?= $(PREFIX)/share/systemd/user
MANDIR ?= $(PREFIX)/share/man

VERSION = $(shell sed -n 's/^.define SAGABOX_VERSION "\(.*\)"/\1/p' lib/base/tool.h)
TARBALL = $(BUILD)/sagabox-$(VERSION).tar.gz
COMPLETE = $(BUILD)/libexec/sagabox/complete

all: $(COMPLETE)

$(COMPLETE): share/completion/complete
	install -D $< $@

# What goes where, as $(call ACTION,FOLDER,FILES[,NAME[,SED-SCRIPT]]). The tools look for their
# helpers in ../libexec/sagabox, so those two folders cannot be moved apart.
define MANIFEST
$(call $1,$(PREFIX)/bin,$(TOOLS))
$(call $1,$(PREFIX)/libexec/sagabox,$(HELPERS) $(MODULES) $(COMPLETE))
$(foreach n,1 5 7,$(call $1,$(MANDIR)/man$n,$(wildcard man/*.$n)))
$(foreach folder,share/bats share/cron $(wildcard share/examples/*),
$(call $1,$(PREFIX)/share/sagabox/$(folder:share/%=%),$(call files_in,$(folder))))
$(call $1,$(PREFIX)/share/sagabox/schemas,$(wildcard schemas/*.json schemas/*.ebnf))
$(foreach tool,$(notdir $(TOOLS)),$(call $1,$(BASHDIR),share/completion/sagabox.bash,$(tool)))
$(call $1,$(ZSHDIR),share/completion/_sagabox)
$(call $1,$(VIMDIR)/syntax,share/vim/syntax/sagaflow.vim)
$(call $1,$(VIMDIR)/ftdetect,share/vim/ftdetect/sagaflow.vim)
$(call $1,$(UNITDIR),$(wildcard share/systemd/*),,$(FULL_PATH))
endef

FULL_PATH = s|^ExecStart=\([^ ]*\)|ExecStart="$(PREFIX)/bin/\1"|
# Not folders, which are what a run of an example leaves behind.
files_in = $(filter-out $(patsubst %/.,%,$(wildcard $1/*/.)),$(wildcard $1/*))
place = '$(DESTDIR)$1/$(or $3,$(notdir $2))'

define copy
$(foreach file,$2,
@install -D -m $$([ -x $(file) -a $(file) = $(file:.so=) ] && echo 755 || echo 644) \
	$(file) $(call place,$1,$(file),$3) $(if $4,&& sed -i '$4' $(call place,$1,$(file),$3)))
endef

define remove

@rm -f $(foreach file,$2,$(call place,$1,$(file),$3))
endef

install: all
	$(call MANIFEST,copy)

uninstall:
	$(call MANIFEST,remove)
	@for own in '$(DESTDIR)$(PREFIX)'/libexec/sagabox '$(DESTDIR)$(PREFIX)'/share/sagabox; do \
		[ ! -d "$$own" ] || find "$$own" -type d -empty -delete; done

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=sagabox-$(VERSION)/ -o $(TARBALL) HEAD

deb: dist
	@scripts/need build deb
	@scripts/deb $(TARBALL) $(BUILD)/deb

installcheck: deb
	@scripts/need demo
	@scripts/installcheck $(BUILD)/deb/sagabox_$(VERSION)_*.deb

.PHONY: install uninstall dist deb installcheck
