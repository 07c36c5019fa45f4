# SPDX-License-Identifier: GPL-2.0
# The work is done in rig/. See docs/rig.md.

# The distribution's Python, which sees the distribution's pytest.
PYTHON ?= /usr/bin/python3
export APPEND BASE CONFIG DURATION FLAVOR KERNEL ROWS SEED SILICON TREE T
export PYTHONDONTWRITEBYTECODE := 1

# A file's tests share guests, so they stay together.
PARALLEL = -n auto --maxprocesses 8 --dist loadfile

.PHONY: all demo test test-host test-guest lint docs bench stress coverage each deb install
.PHONY: shell series tree writeback help packages
.NOTPARALLEL:

all: packages ## build the kernel, the tools and QEMU into build/
	@$(PYTHON) -m rig build

demo: packages ## boot a guest and show what it has recorded
	@$(PYTHON) -m rig build-demo
	@$(PYTHON) -m rig.commands.demo

test: all ## run the tests; T=EXPRESSION selects some
	@$(PYTHON) -m pytest -m 'not stress' $(if $(T),-k "$$T",$(PARALLEL))

test-host: packages ## run only the tests that need no kernel and no QEMU
	@$(PYTHON) -m pytest -m 'not stress' tests/host $(if $(T),-k "$$T",$(PARALLEL))

test-guest: all ## run only the tests of the kernel
	@$(PYTHON) -m pytest -m 'not stress' tests/guest tests/stress $(if $(T),-k "$$T",$(PARALLEL))

lint: packages ## check the patches, the new kernel files and the scripts
	@$(PYTHON) -m rig lint

bench: all ## measure the costs beside the stock kernel's; ROWS='GROUP...' selects some
	@$(PYTHON) -m bench

stress: all ## run the long tests, the suite on each debug kernel, and the builds; see docs/stress.md
	@rig/packages.sh rig/packages-stress.txt
	@rig/packages.sh rig/packages-deb.txt
	@$(PYTHON) -m pytest -m stress $(if $(T),-k "$$T")
ifeq ($(T)$(DURATION),)
	@$(MAKE) --no-print-directory coverage
	@$(MAKE) --no-print-directory FLAVOR=kcsan test-guest
	@$(MAKE) --no-print-directory FLAVOR=vmalloc test-guest
	@$(PYTHON) -m rig build-matrix
	@$(MAKE) --no-print-directory each
endif

coverage: packages ## run the tests on the debug kernel, and count the lines of it and of the library
	@rm -rf build/coverage
	@FLAVOR=debug $(PYTHON) -m rig build
	@$(PYTHON) -m rig build-counting-tool
	@# Those tests make the command's writes fail, and gcov's with them.
	@COVERAGE=1 FLAVOR=debug $(PYTHON) -m pytest -m 'not stress' $(PARALLEL) \
		--ignore tests/host/test_tool_output.py
	@FLAVOR=debug $(PYTHON) -m rig kernel-coverage
	@$(PYTHON) -m rig library-coverage

each: packages ## build every patch in turn, and boot at the end of each group
	@$(PYTHON) -m rig build-each

docs: packages ## build our pages with the kernel's Sphinx set-up
	@rig/packages.sh rig/packages-docs.txt
	@$(PYTHON) -m rig.commands.manual

deb: packages ## package the kernel of CONFIG=FILE, and the tools, in build/deb/
	@rig/packages.sh rig/packages-deb.txt
	@$(PYTHON) -m rig.commands.deb

install: ## install perfbuf and its library; takes PREFIX= and DESTDIR=
	@$(MAKE) --no-print-directory -C tools/perfbuf O=../../build/install install

shell: all ## give a prompt in a guest; APPEND= adds boot parameters
	@$(PYTHON) -m rig shell

series: packages ## write the series to build/series/, for git am
	@$(PYTHON) -m rig series

tree: packages ## apply the series in a git work tree, build/tree or TREE=DIR
	@$(PYTHON) -m rig tree

writeback: packages ## write that tree's commits back to this checkout
	@$(PYTHON) -m rig writeback

packages: ## install the Debian packages that are missing
	@rig/packages.sh

help: ## print this list
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "make %-10s %s\n", $$1, $$2 }'
	@echo
	@echo 'FLAVOR=guest|debug|kcsan|vmalloc|stock picks the kernel, and BASE=6.12|7.3 its version.'
	@echo 'KERNEL=TREE|TARBALL is its source, in place of that from Debian.'
	@echo 'SILICON=all|none|NAME,-NAME changes what the emulated CPU does; see docs/emulator.md.'
	@echo 'make stress takes SEED=NUMBER, DURATION=SECONDS and T=EXPRESSION.'
