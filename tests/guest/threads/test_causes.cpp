// SPDX-License-Identifier: GPL-2.0
// test_causes CASE: crash as C++ services do.
#include <cassert>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#define STEP __attribute__((noipa))

namespace shop {

STEP int parse(const std::string &text) { return std::stoi(text) + 1; }
STEP int order(const std::string &text) { return parse(text) + 1; }
STEP int store(int *where) { return *where = 1; }
STEP int check(int count) { assert(count < 3); return count; }

STEP int survive()
{
	for (int i = 0; i < 3; i++) {
		try {
			order("none");
		} catch (const std::exception &) {
		}
	}
	return store(nullptr) + 1;
}

STEP int pass_on()
{
	try {
		return order("none") + 1;
	} catch (...) {
		throw;
	}
}

STEP int release(void *memory)
{
	free(memory);
	return 1;
}

using Index = std::map<std::string, std::vector<std::shared_ptr<std::function<void(std::string)>>>>;

template <class T> struct Cache {
	STEP int evict() { return store(nullptr) + 1; }
};

}

int main(int, char **argv)
{
	std::string name = argv[1];
	void *memory = malloc(40);

	if (name == "uncaught")
		shop::order("none");
	if (name == "again")
		shop::pass_on();
	if (name == "caught")
		shop::survive();
	if (name == "assert")
		shop::check(3);
	if (name == "free" && shop::release(memory))
		shop::release(memory);
	if (name == "template")
		shop::Cache<shop::Index>().evict();
	return 1;
}
