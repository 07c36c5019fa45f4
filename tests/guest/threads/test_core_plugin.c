// SPDX-License-Identifier: GPL-2.0
/* With LIBRARY, a plugin that aborts; else the dynamic program that loads its argument. */
#include <dlfcn.h>
#include <err.h>
#include <stdlib.h>

#ifdef LIBRARY
static __attribute((__noipa__)) int plugin_inner(int x)
{
	return x + LIBRARY;
}

void plugin_entry(void)
{
	if (plugin_inner(1))
		abort();
}
#else
int main(int argc, char **argv)
{
	void *library = dlopen(argv[1], RTLD_NOW);

	if (!library)
		errx(1, "%s", dlerror());
	((void (*)(void))dlsym(library, "plugin_entry"))();
	return 1;
}
#endif
