// SPDX-License-Identifier: GPL-2.0
// build: -m32 -nostdlib -no-pie -fno-pie -fno-stack-protector -fcf-protection=none -O1
#include "core_bare.h"
