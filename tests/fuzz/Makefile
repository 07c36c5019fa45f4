# SPDX-License-Identifier: GPL-2.0
# The fuzzers of the reader library: make O=DIRECTORY. tests/fuzz/test_fuzz.py runs them.

TOOL := ../../tools/perfbuf
CC := clang
SANITIZE := -O2 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
ALL_CFLAGS := $(SANITIZE) -std=gnu11 -Wall -Werror -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 \
	      -I$(TOOL) -I$(TOOL)/include -I$(O)/uapi

all: $(patsubst %.c,$(O)/%,$(wildcard fuzz_*.c))

$(O)/libperfbuf.a: FORCE
	$(MAKE) -C $(TOOL) CC=$(CC) CFLAGS='$(SANITIZE)' $@

# The fuzzers' own code gives no feedback.
$(O)/%.o: %.c fuzz.h $(O)/libperfbuf.a
	$(CC) $(ALL_CFLAGS) -fno-sanitize=fuzzer-no-link -c -o $@ $<

$(O)/fuzz_%: $(O)/fuzz_%.o $(O)/input.o $(O)/use.o $(O)/libperfbuf.a
	$(CC) $(SANITIZE) -fsanitize=fuzzer -rdynamic -o $@ $^ -lelf

.PHONY: all FORCE
.SECONDARY:
