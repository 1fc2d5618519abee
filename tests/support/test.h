// Declares CUnit tests. Link `//tests/support:test`, which registers and runs them.
// With arguments, a test program runs only the tests whose names contain one of them, and fails if none does.
#pragma once

#include <CUnit/CUnit.h>
#include <stdbool.h>

#include "base/status.h"
#include "base/vector.h"

#define TEST(name)                                                                                           \
  static void name(void);                                                                                    \
  __attribute__((constructor)) static void register_##name(void) {                                           \
    test_register(#name, name);                                                                              \
  }                                                                                                          \
  static void name(void)

// These free the status, and print its message when it is not the one expected. The first ends the test.
#define ASSERT_OK(call) CU_ASSERT_FATAL(test_succeeded(call))
#define ASSERT_FAILS_WITH(call, words) CU_ASSERT(test_failed_with(call, words))

void test_register(const char *name, void (*function)(void));
bool test_succeeded(Status status);
bool test_failed_with(Status status, const char *words);

// Ends the test, and says what it needs, as in "a GPU". Call it on the test's own thread.
_Noreturn void test_skip(const char *need);
// Where a test may make files.
const char *test_folder(void);
