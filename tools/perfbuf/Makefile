# SPDX-License-Identifier: GPL-2.0

O		?= .
prefix		?= /usr/local
bindir		?= $(prefix)/bin
libdir		?= $(prefix)/lib
includedir	?= $(prefix)/include
mandir		?= $(prefix)/share/man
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
LIBS := $(TEP_LIBS) -lkdumpfile -lelf -lz $(if $(HAVE_LIBIPT),-lipt)

ALL_CFLAGS := -std=gnu11 -Wall -Wextra -Wshadow -Wmissing-prototypes -Wno-unused-parameter \
	      -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D__SANE_USERSPACE_TYPES__ \
	      -Iinclude -I$(O)/uapi $(patsubst -I%,-isystem %,$(TEP_CFLAGS)) \
	      $(if $(HAVE_LIBIPT),-DHAVE_LIBIPT) $(CPPFLAGS) $(CFLAGS) $(EXTRA_CFLAGS)

# Only these come from the tree, since the system's headers may not have them.
UAPI := $(addprefix $(O)/uapi/linux/,perf_buffer.h perf_buffer_mce.h perf_buffer_table.h \
				      perf_buffer_thread.h)
LIB_OBJS := $(patsubst %.c,$(O)/%.o,$(sort $(wildcard lib/*.c)))
CMD_OBJS := $(patsubst %.c,$(O)/%.o,$(sort $(wildcard *.c)))
UNITS := $(wildcard *.service.in)

all: $(O)/libperfbuf.a $(if $(CMD_OBJS),$(O)/perfbuf)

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
	$(call say,GEN)
	$(Q)$(RST2MAN) --strict $< $@

doc: $(O)/perfbuf.1

install: all
	install -D -t $(DESTDIR)$(bindir) $(O)/perfbuf
	install -D -m 644 -t $(DESTDIR)$(libdir) $(O)/libperfbuf.a
	install -D -m 644 -t $(DESTDIR)$(includedir) include/*.h
	install -d $(DESTDIR)$(unitdir)
	for unit in $(UNITS:.in=); do \
		sed 's|@bindir@|$(bindir)|' $$unit.in >$(DESTDIR)$(unitdir)/$$unit || exit; \
	done

install-doc: doc
	install -D -m 644 -t $(DESTDIR)$(mandir)/man1 $(O)/perfbuf.1

clean:
	$(Q)rm -f $(addprefix $(O)/,perfbuf perfbuf.1 libperfbuf.a *.[od] lib/*.[od]) $(UAPI)

-include $(LIB_OBJS:.o=.d) $(CMD_OBJS:.o=.d)

.PHONY: all doc install install-doc clean
.DELETE_ON_ERROR:
