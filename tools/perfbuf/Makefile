# SPDX-License-Identifier: GPL-2.0

O		?= .
PREFIX		?= /usr/local
prefix		?= $(PREFIX)
bindir		?= $(prefix)/bin
libdir		?= $(prefix)/lib
includedir	?= $(prefix)/include
mandir		?= $(prefix)/share/man
completiondir	?= $(prefix)/share/bash-completion/completions
unitdir		?= $(prefix)/lib/systemd/system

ifeq ($(origin CC),default)
CC		:= $(CROSS_COMPILE)gcc
AR		:= $(CROSS_COMPILE)ar
endif
PKG_CONFIG	?= $(CROSS_COMPILE)pkg-config
RST2MAN		?= rst2man
CFLAGS		?= -O2 -g

ifneq ($(V),1)
Q := @
ifeq ($(findstring s,$(firstword -$(MAKEFLAGS))),)
say = @printf '  %-8s%s\n' $(1) $(patsubst $(O)/%,%,$@)
endif
endif

TEP_CFLAGS := $(shell $(PKG_CONFIG) --cflags libtraceevent 2>/dev/null)
TEP_LIBS := $(shell $(PKG_CONFIG) --libs libtraceevent 2>/dev/null || echo -ltraceevent)
# Without libipt, a trace that was cut off ends at its last timing packet.
HAVE_LIBIPT := $(shell $(CC) $(CPPFLAGS) -E -include intel-pt.h -xc /dev/null >/dev/null 2>&1 && echo y)
LIBS := $(TEP_LIBS) -lelf -lz -ldl $(if $(HAVE_LIBIPT),-lipt)
# Of a library that is loaded only when it is needed; see LOADED()
soname = $(shell LC_ALL=C readelf -d "$$($(CC) $(LDFLAGS) -print-file-name=lib$(1).so)" | \
		 sed -n 's/.*(SONAME).*\[\(.*\)\]/\1/p')
SONAMES := -DARCHIVE_SONAME='"$(call soname,archive)"' \
	   -DKDUMPFILE_SONAME='"$(call soname,kdumpfile)"'

ALL_CFLAGS := -std=gnu11 -Wall -Wextra -Wshadow -Wmissing-prototypes -Wno-unused-parameter \
	      -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D__SANE_USERSPACE_TYPES__ \
	      -Iinclude -I$(O)/uapi $(patsubst -I%,-isystem %,$(TEP_CFLAGS)) \
	      $(if $(HAVE_LIBIPT),-DHAVE_LIBIPT) $(SONAMES) $(CPPFLAGS) $(CFLAGS) $(EXTRA_CFLAGS)

# Only these come from the tree, since the system's headers may not have them.
UAPI := $(addprefix $(O)/uapi/linux/,perf_buffer.h perf_buffer_mce.h perf_buffer_table.h \
				      perf_buffer_thread.h)
LIB_OBJS := $(patsubst %.c,$(O)/%.o,$(sort $(wildcard lib/*.c)))
CMD_OBJS := $(patsubst %.c,$(O)/%.o,$(sort $(wildcard *.c)))
UNITS := $(wildcard *.service.in *.mount.in)
PAGES := $(O)/perfbuf.1 $(O)/libperfbuf.3
LINUX_VERSION = $(shell sed -n 's/^\(VERSION\|PATCHLEVEL\) = //p' ../../Makefile 2>/dev/null | paste -sd.)
FILL_IN = sed -e 's|@bindir@|$(bindir)|; s|@libdir@|$(libdir)|; s|@includedir@|$(includedir)|' \
	      -e 's|@version@|$(or $(LINUX_VERSION),0)|'

all: $(O)/libperfbuf.a $(CMD_OBJS) $(if $(wildcard main.c),$(O)/perfbuf)

$(UAPI): $(O)/uapi/%: ../../include/uapi/%
	$(Q)install -D -m 644 $< $@

$(O)/%.o: %.c $(UAPI) Makefile
	$(call say,CC)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(O)/libperfbuf.a: $(LIB_OBJS)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(O)/perfbuf: $(CMD_OBJS) $(O)/libperfbuf.a
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(EXTRA_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(O)/perfbuf.1: Documentation/perfbuf.rst
$(O)/libperfbuf.3: Documentation/libperfbuf.rst
$(PAGES):
	$(call say,GEN)
	$(Q)mkdir -p $(@D)
	$(Q)$(RST2MAN) --strict $< $@

doc: $(PAGES)

# The manual pages are left out if there is nothing to make them with.
install: all $(if $(shell command -v $(RST2MAN)),install-doc)
	install -D -t "$(DESTDIR)$(bindir)" $(O)/perfbuf
	install -D check-hardware.sh "$(DESTDIR)$(bindir)/perfbuf-check-hardware"
	install -D -m 644 -t "$(DESTDIR)$(libdir)" $(O)/libperfbuf.a
	install -D -m 644 -t "$(DESTDIR)$(includedir)" include/*.h
	install -D -m 644 -t "$(DESTDIR)$(includedir)/perfbuf/linux" $(UAPI)
	install -D -m 644 -t "$(DESTDIR)$(completiondir)" bash-completion/perfbuf
	$(FILL_IN) libperfbuf.pc.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(libdir)/pkgconfig/libperfbuf.pc"
	for unit in $(UNITS:.in=); do \
		$(FILL_IN) $$unit.in | \
			install -D -m 644 /dev/stdin "$(DESTDIR)$(unitdir)/$$unit" || exit; \
	done

install-doc: doc
	install -D -m 644 -t "$(DESTDIR)$(mandir)/man1" $(O)/perfbuf.1
	install -D -m 644 -t "$(DESTDIR)$(mandir)/man3" $(O)/libperfbuf.3

clean:
	$(Q)rm -f $(addprefix $(O)/,perfbuf libperfbuf.a *.[od] lib/*.[od]) $(PAGES) $(UAPI)

-include $(LIB_OBJS:.o=.d) $(CMD_OBJS:.o=.d)

.PHONY: all doc install install-doc clean
.DELETE_ON_ERROR:
