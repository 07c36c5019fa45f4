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
LIBS := $(TEP_LIBS) -liberty -lipt -lelf -lz -ldl
# Of a library that is loaded only when it is needed; see LOADED()
soname = $(shell LC_ALL=C readelf -d "$$($(CC) $(LDFLAGS) -print-file-name=lib$(1).so)" | \
		 sed -n 's/.*(SONAME).*\[\(.*\)\]/\1/p')
SONAMES := -DARCHIVE_SONAME='"$(call soname,archive)"' \
	   -DDW_SONAME='"$(call soname,dw)"' \
	   -DKDUMPFILE_SONAME='"$(call soname,kdumpfile)"' \
	   -DSYSTEMD_SONAME='"$(call soname,systemd)"'

ALL_CFLAGS := -std=gnu11 -Wall -Wextra -Wshadow -Wmissing-prototypes \
	      -Wno-unused-parameter -Wno-missing-field-initializers \
	      -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -D__SANE_USERSPACE_TYPES__ \
	      -I. -Iinclude -I$(O)/uapi $(patsubst -I%,-isystem %,$(TEP_CFLAGS)) \
	      $(SONAMES) $(CPPFLAGS) $(CFLAGS) $(EXTRA_CFLAGS)

# Only these come from the tree, since the system's headers may not have them.
uapi-y := perf_buffer.h perf_buffer_mce.h
uapi-y += perf_buffer_fault.h
uapi-y += perf_buffer_table.h
uapi-y += perf_buffer_ras.h
uapi-y += perf_buffer_thread.h
UAPI := $(addprefix $(O)/uapi/linux/,$(uapi-y))

lib-y :=
lib-y += lib/error.o
lib-y += lib/image/event.o lib/image/image.o lib/image/source.o
lib-y += lib/mce/mce.o lib/ring/record.o lib/ring/seal.o
lib-y += lib/ring/reader.o
lib-y += lib/log/copies.o lib/log/log.o lib/log/stream.o lib/mce/join.o
lib-y += lib/ring/aux_ring.o lib/ring/pt_packet.o lib/ring/pt_seam.o
lib-y += lib/log/fault.o
lib-y += lib/dump/flat.o lib/dump/pages.o lib/dump/proxy.o
lib-y += lib/dump/files.o lib/dump/header.o lib/dump/memory.o
lib-y += lib/dump/dump.o lib/dump/kernel.o lib/dump/source.o
lib-y += lib/mce/ras.o
lib-y += lib/process/notes.o
lib-y += lib/process/core.o lib/process/live.o lib/process/process.o

cmd-y :=
cmd-y += util/json.o util/out.o util/util.o
cmd-y += util/parse.o
cmd-y += source/input.o source/spool.o
cmd-y += source/boot.o source/build_id.o source/log.o source/logs.o
cmd-y += errors/amd.o errors/error.o errors/intel.o errors/mce.o
cmd-y += cmd/cmd.o cmd/list.o cmd/source.o main.o view/buffer.o view/table.o
cmd-y += view/error.o view/mce.o view/summary.o
cmd-y += cmd/show.o cmd/show_items.o source/cursor.o source/follow.o
cmd-y += cmd/control.o cmd/start.o cmd/stop.o
cmd-y += code/symbols.o code/text.o code/x86/insn.o code/x86/patch.o
cmd-y += code/kcore.o code/x86/generated.o
cmd-y += code/x86/vmlinux.o
cmd-y += code/x86/module.o
cmd-y += code/debug.o code/demangle.o
cmd-y += code/kernel.o code/pokes.o source/scan.o
cmd-y += code/lines.o code/names.o
cmd-y += cmd/code.o view/expression.o view/place.o view/print_format.o view/sample.o
cmd-y += view/sample_names.o
cmd-y += story/note.o view/fault.o
cmd-y += code/dump.o source/parts.o
cmd-y += cmd/start_events.o
cmd-y += errors/cper.o errors/links.o errors/ras.o view/ras.o
cmd-y += errors/pairing.o errors/reports.o errors/witness.o
cmd-y += errors/health.o errors/place.o
cmd-y += cmd/health.o source/machine.o view/health.o
cmd-y += cmd/journal.o export/journal.o
cmd-y += source/process.o view/missing.o
cmd-y += source/traced.o view/traced.o
cmd-y += cmd/run.o cmd/run_advice.o cmd/run_attach.o cmd/run_event.o
cmd-y += code/binary.o code/jit.o code/process.o code/program.o
cmd-y += code/unwind.o
cmd-y += trace/pt.o trace/trace.o
cmd-y += trace/pt_guests.o
cmd-y += trace/pt_follow.o trace/pt_insn.o
cmd-y += trace/pt_tail.o trace/pt_walk.o
cmd-y += trace/pt_infer.o
cmd-y += source/pid_ns.o trace/exits.o trace/task_map.o trace/tasks.o
cmd-y += trace/cut.o trace/recording.o
cmd-y += util/outfile.o util/output.o
cmd-y += export/perf_data.o export/perf_traces.o export/raw.o
cmd-y += export/perf_kernel.o export/perf_tasks.o
cmd-y += trace/flow.o trace/fold.o trace/history.o
cmd-y += trace/bts_decode.o trace/pt_decode.o trace/pt_scout.o trace/pt_window.o
cmd-y += trace/ending.o trace/stop_path.o view/ending.o view/traces.o
cmd-y += cmd/show_process.o story/callers.o story/thread.o view/process.o view/stack.o
cmd-y += story/story.o view/verdict.o
cmd-y += cmd/show_story.o view/cpus.o view/last_events.o
cmd-y += export/slices.o export/timeline.o export/track.o
cmd-y += cmd/save.o export/perf.o export/perf_switches.o
cmd-y += export/part.o export/prune.o util/whole.o
cmd-y += cmd/archive.o export/archive.o export/incident.o

LIB_OBJS := $(addprefix $(O)/,$(lib-y))
CMD_OBJS := $(addprefix $(O)/,$(cmd-y))
UNITS := sys-fs-perf.mount perfbuf-mce.service perfbuf-archive.service
PAGES := $(addprefix $(O)/perfbuf,.1 -list.1 -show.1 -save.1 -run.1 -start.1 -health.1 \
				   -archive.1 -journal.1 -json.7) $(O)/libperfbuf.3
LINUX_VERSION = $(shell sed -n 's/^\(VERSION\|PATCHLEVEL\) = //p' ../../Makefile 2>/dev/null | paste -sd.)
FILL_IN = sed -e 's|@bindir@|$(bindir)|; s|@libdir@|$(libdir)|; s|@includedir@|$(includedir)|' \
	      -e 's|@version@|$(or $(LINUX_VERSION),0)|'

all: $(O)/libperfbuf.a $(CMD_OBJS)
all: $(O)/perfbuf

$(UAPI): $(O)/uapi/%: ../../include/uapi/%
	$(Q)install -D -m 644 $< $@

$(O)/%.o: %.c $(UAPI) Makefile
	$(call say,CC)
	$(Q)mkdir -p $(@D)
	$(Q)$(CC) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(LIB_OBJS): ALL_CFLAGS += -fPIC -fno-semantic-interposition
$(O)/libperfbuf.a: $(LIB_OBJS)
	$(call say,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

SONAME := libperfbuf.so.1
all: $(O)/$(SONAME)
$(O)/$(SONAME): $(LIB_OBJS) lib/libperfbuf.map
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(EXTRA_CFLAGS) $(LDFLAGS) -shared -o $@ $(LIB_OBJS) -lelf -lz -ldl \
		-Wl,-soname,$(SONAME),--version-script,lib/libperfbuf.map,--no-undefined-version

$(O)/perfbuf: $(CMD_OBJS) $(O)/libperfbuf.a
	$(call say,LINK)
	$(Q)$(CC) $(CFLAGS) $(EXTRA_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

# At a fixed address, so that two runs can be compared
KNOWN := $(if $(filter x86_64-%,$(shell $(CC) -dumpmachine)),$(O)/perfbuf-known)
all: $(KNOWN)
$(O)/perfbuf-known: check/known.c
	$(call say,CC)
	$(Q)$(CC) -O2 -Wall $(CPPFLAGS) $(LDFLAGS) -fno-pie -no-pie -o $@ $<

.SECONDEXPANSION:
$(PAGES): Documentation/$$(basename $$(@F)).rst
	$(call say,GEN)
	$(Q)mkdir -p $(@D)
	$(Q)$(RST2MAN) --strict $< $@

doc: $(PAGES)

# The manual pages are left out if there is nothing to make them with.
install: all $(if $(shell command -v $(RST2MAN)),install-doc)
	install -D -t "$(DESTDIR)$(bindir)" $(O)/perfbuf $(KNOWN)
	install -D check/check-hardware.sh "$(DESTDIR)$(bindir)/perfbuf-check-hardware"
	install -D -m 644 -t "$(DESTDIR)$(libdir)" $(O)/libperfbuf.a $(O)/$(SONAME)
	ln -sf $(SONAME) "$(DESTDIR)$(libdir)/libperfbuf.so"
	install -D -m 644 -t "$(DESTDIR)$(includedir)" include/*.h
	install -D -m 644 -t "$(DESTDIR)$(includedir)/perfbuf/linux" $(UAPI)
	install -D -m 644 -t "$(DESTDIR)$(completiondir)" bash-completion/perfbuf
	$(FILL_IN) libperfbuf.pc.in | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(libdir)/pkgconfig/libperfbuf.pc"
	for unit in $(UNITS); do \
		$(FILL_IN) $$unit.in | \
			install -D -m 644 /dev/stdin "$(DESTDIR)$(unitdir)/$$unit" || exit; \
	done

install-doc: doc
	for page in $(PAGES); do \
		install -D -m 644 -t "$(DESTDIR)$(mandir)/man$${page##*.}" $$page || exit; \
	done
	echo .so man1/perfbuf-start.1 >"$(DESTDIR)$(mandir)/man1/perfbuf-stop.1"

clean:
	$(Q)rm -f $(addprefix $(O)/,perfbuf perfbuf-known libperfbuf.a libperfbuf.so.*) $(PAGES) $(UAPI) \
		$(foreach object,$(LIB_OBJS) $(CMD_OBJS),$(object) $(object:.o=.d))

-include $(LIB_OBJS:.o=.d) $(CMD_OBJS:.o=.d)

.PHONY: all doc install install-doc clean
.DELETE_ON_ERROR:
