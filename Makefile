# SPDX-License-Identifier: GPL-2.0
# The work is done in rig/. See docs/rig.md.

# The distribution's Python, which sees the distribution's pytest.
PYTHON ?= /usr/bin/python3
export APPEND BASE CONFIG DURATION FLAVOR KERNEL ROWS SEED TREE T
export PYTHONDONTWRITEBYTECODE := 1

# A file's tests share guests, so they stay together.
PARALLEL = -n auto --maxprocesses 8 --dist loadfile

.PHONY: all demo test lint bench stress shell series tree writeback help packages
.NOTPARALLEL:

all: packages ## build the kernel, the tools and QEMU into build/
	@$(PYTHON) -m rig build

demo: packages ## boot a guest and show what it has recorded
	@$(PYTHON) -m rig build-demo
	@$(PYTHON) -m rig.demo

test: all ## run the tests; T=EXPRESSION selects some
	@$(PYTHON) -m pytest -m 'not stress' $(if $(T),-k "$$T",$(PARALLEL))

lint: packages ## check the patches, the new kernel files and the scripts
	@$(PYTHON) -m rig lint

bench: all ## measure the costs beside the stock kernel's; ROWS='GROUP...' selects some
	@$(PYTHON) -m bench

stress: all ## run the long tests, all on the debug kernel, and build each patch; or see docs/stress.md
	@rig/packages.sh rig/packages-stress.txt
	@$(PYTHON) -m pytest -m stress $(if $(T),-k "$$T")
ifeq ($(T)$(DURATION),)
	@$(MAKE) --no-print-directory FLAVOR=debug test
	@$(PYTHON) -m rig build-matrix
	@$(PYTHON) -m rig build-each
endif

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
	@sed -n 's/^\([a-z]*\):.*## /\1|/p' Makefile | awk -F'|' '{ printf "make %-10s %s\n", $$1, $$2 }'
	@echo
	@echo 'FLAVOR=guest|debug|stock picks the kernel, KERNEL=TREE|TARBALL its 6.12.y source.'
	@echo 'make stress takes SEED=NUMBER, DURATION=SECONDS and T=EXPRESSION.'
